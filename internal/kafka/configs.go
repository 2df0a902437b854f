package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
)

// config is one of Kafka's settings, with the value that says what this broker does.
// A topic has none of its own: a wish is accepted if it is met already.
type config struct {
	name, value string
	kind        kmsg.ConfigType
	// cure is for a wish that is not met. A number meets those for less.
	cure string
	// ofBroker is its name among a broker's settings.
	ofBroker string
}

// tuning are the settings of Kafka's own machinery, which promise a client nothing.
var tuning = []string{
	"compression.type", "compression.gzip.level", "compression.lz4.level", "compression.zstd.level",
	"delete.retention.ms", "file.delete.delay.ms", "flush.messages", "flush.ms", "index.interval.bytes",
	"max.compaction.lag.ms", "message.downconversion.enable", "message.format.version", "min.cleanable.dirty.ratio",
	"min.compaction.lag.ms", "preallocate", "retention.bytes", "segment.bytes", "segment.index.bytes",
	"segment.jitter.ms", "segment.ms", "unclean.leader.election.enable",
}

func (s *session) topicConfigs() []config {
	voters := 0
	for _, m := range s.group.View().Members {
		if m.Voter {
			voters++
		}
	}
	return []config{
		{"cleanup.policy", "delete", kmsg.ConfigTypeList, "compaction is not supported by Apogee", "log.cleanup.policy"},
		{"compression.type", "producer", kmsg.ConfigTypeString, "", "compression.type"},
		{"max.message.bytes", strconv.Itoa(broker.MaxBodySize), kmsg.ConfigTypeInt, "send smaller batches", "message.max.bytes"},
		{"message.timestamp.type", "CreateTime", kmsg.ConfigTypeString, "records keep their producer's time", "log.message.timestamp.type"},
		{"min.insync.replicas", strconv.Itoa(voters/2 + 1), kmsg.ConfigTypeInt, "a record is acknowledged once a majority has synced it, so add members", "min.insync.replicas"},
		{"retention.ms", strconv.FormatInt(s.broker.Settings().Retention.Milliseconds(), 10), kmsg.ConfigTypeLong, "all topics share one retention, so raise --retention", "log.retention.ms"},
	}
}

func (s *session) brokerConfigs() []config {
	configs := []config{
		{name: "auto.create.topics.enable", value: strconv.FormatBool(s.broker.AutoCreates()), kind: kmsg.ConfigTypeBoolean},
		{name: "default.replication.factor", value: strconv.Itoa(len(s.group.View().Members)), kind: kmsg.ConfigTypeInt},
		{name: "num.partitions", value: strconv.Itoa(int(broker.DefaultTopic("").ReadQueues)), kind: kmsg.ConfigTypeInt},
	}
	for _, c := range s.topicConfigs() {
		c.name = c.ofBroker
		configs = append(configs, c)
	}
	return configs
}

// checkConfig refuses a topic's setting that the broker would not live up to. Nil asks for the default.
func (s *session) checkConfig(name string, wish *string) error {
	if wish == nil || slices.Contains(tuning, name) {
		return nil
	}
	for _, c := range s.topicConfigs() {
		if c.name != name {
			continue
		}
		has, notNumber := strconv.ParseUint(c.value, 10, 64)
		if wanted, err := strconv.ParseUint(*wish, 10, 64); *wish == c.value || notNumber == nil && err == nil && wanted <= has {
			return nil
		}
		return coded{invalidConfig, fmt.Errorf("%s is %s here, and cannot be %.40q: %s", name, c.value, *wish, c.cure)}
	}
	return coded{invalidConfig, fmt.Errorf("the topic setting %.100q is not supported by Apogee; leave it out", name)}
}

var errOtherResource = coded{invalidRequest, errors.New("only topics and brokers have settings here, and a broker's are the flags of apogee serve")}

func (s *session) describeConfigs(request *kmsg.DescribeConfigsRequest) {
	if s.namesTooMany(len(request.Resources)) {
		return
	}
	s.conn.AwaitRoom()
	type resource struct {
		kind kmsg.ConfigResourceType
		name string
	}
	response, asked := kmsg.NewPtrDescribeConfigsResponse(), map[resource]bool{}
	for _, wish := range request.Resources {
		if asked[resource{wish.ResourceType, wish.ResourceName}] {
			continue
		}
		asked[resource{wish.ResourceType, wish.ResourceName}] = true
		result := kmsg.DescribeConfigsResponseResource{ResourceType: wish.ResourceType, ResourceName: wish.ResourceName}
		configs, err := s.configsOf(wish.ResourceType, wish.ResourceName)
		for _, c := range configs {
			if len(wish.ConfigNames) == 0 || slices.Contains(wish.ConfigNames, c.name) {
				result.Configs = append(result.Configs, kmsg.DescribeConfigsResponseResourceConfig{
					Name: c.name, Value: &c.value, ReadOnly: true, IsDefault: true, Source: kmsg.ConfigSourceDefaultConfig, ConfigType: c.kind,
				})
			}
		}
		result.ErrorCode, result.ErrorMessage = s.explain(err, ofTopics)
		response.Resources = append(response.Resources, result)
	}
	s.reply(response)
}

func (s *session) configsOf(kind kmsg.ConfigResourceType, name string) ([]config, error) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		if _, err := s.findTopic(name); err != nil {
			return nil, err
		}
		return s.topicConfigs(), nil
	case kmsg.ConfigResourceTypeBroker:
		isNamed := func(m cluster.Member) bool { return strconv.Itoa(m.BrokerID) == name }
		if name != "" && !slices.ContainsFunc(s.group.View().Members, isNamed) {
			return nil, coded{invalidRequest, fmt.Errorf("no broker has the id %.20q", name)}
		}
		return s.brokerConfigs(), nil // They tell no more than any topic's do.
	}
	return nil, errOtherResource
}

// alterConfigs is for any member, as it stores nothing.
func (s *session) alterConfigs(request *kmsg.IncrementalAlterConfigsRequest) {
	if s.namesTooMany(len(request.Resources)) {
		return
	}
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, wish := range request.Resources {
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: wish.ResourceType, ResourceName: wish.ResourceName}
		result.ErrorCode, result.ErrorMessage = s.explain(s.checkAlteration(&wish), ofTopics)
		response.Resources = append(response.Resources, result)
	}
	s.reply(response)
}

func (s *session) checkAlteration(wish *kmsg.IncrementalAlterConfigsRequestResource) error {
	if wish.ResourceType != kmsg.ConfigResourceTypeTopic {
		return errOtherResource
	}
	if err := s.allow(auth.OnTopic(auth.Administer, wish.ResourceName)); err != nil {
		return err
	}
	if _, err := s.broker.Topic(wish.ResourceName); err != nil {
		return err
	}
	for _, c := range wish.Configs {
		switch c.Op {
		case kmsg.IncrementalAlterConfigOpDelete:
		case kmsg.IncrementalAlterConfigOpSubtract:
			if c.Name != "cleanup.policy" || c.Value == nil || *c.Value != "compact" {
				return coded{invalidConfig, fmt.Errorf("nothing can be taken from %.100q here", c.Name)}
			}
		default:
			if err := s.checkConfig(c.Name, c.Value); err != nil {
				return err
			}
		}
	}
	return nil
}
