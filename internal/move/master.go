package move

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/remoting"
	"github.com/apogeemq/apogee/internal/wire"
)

// RocketMQ's own topics and groups that matter here.
const (
	delayTopic      = "SCHEDULE_TOPIC_XXXX"
	halfTopic       = "RMQ_SYS_TRANS_HALF_TOPIC"
	halfGroup       = "CID_RMQ_SYS_TRANS"
	unresolvedTopic = "TRANS_CHECK_MAX_TIME_TOPIC"
	proxyTopic      = "DefaultHeartBeatSyncerTopic"
)

var (
	systemTopics = []string{"TBW102", "BenchmarkTest", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT", "CHECKPOINT_TOPIC", delayTopic, unresolvedTopic, proxyTopic}
	systemGroups = []string{
		"DEFAULT_CONSUMER", "TOOLS_CONSUMER", "SCHEDULE_CONSUMER", "FILTERSRV_CONSUMER", "__MONITOR_CONSUMER", "SELF_TEST_C_GROUP",
		"CID_ONS-HTTP-PROXY", "CID_ONSAPI_PERMISSION", "CID_ONSAPI_OWNER", "CID_ONSAPI_PULL", "CID_" + proxyTopic,
	}

	errNotRocketMQ = errors.New("this broker is not RocketMQ")
)

// master is one of RocketMQ's, with what both a copy and a count need of it.
type master struct {
	name, cluster string
	conn          *caller.Conn

	// settings may hold secrets, and are never shown.
	settings map[string]string
	topics   map[string]remoting.TopicConfig
	// offsets are by topic, group and queue.
	offsets map[string]map[string]map[int32]int64
}

// offsetTable is the body of several replies.
type offsetTable[Key comparable, Value any] struct {
	Rows map[Key]Value `json:"offsetTable"`
}

// orNoTable keeps a reply of another shape from passing for an empty table.
func orNoTable[Key comparable, Value any](err error, table map[Key]Value) error {
	if err == nil && table == nil {
		return errors.New("the reply lacks its table")
	}
	return err
}

func (m *master) load() error {
	commits, err := caller.Get[offsetTable[string, map[int32]int64]](m.conn, wire.GetAllConsumerOffsets, nil)
	if caller.Refused(err, wire.NotSupported) {
		return errNotRocketMQ // Its brokers serve this request, and Apogee's do not.
	}
	if err := orNoTable(err, commits.Rows); err != nil {
		return fmt.Errorf("read the offsets: %w", err)
	}
	m.offsets = map[string]map[string]map[int32]int64{}
	for pair, offsets := range commits.Rows {
		topic, group, _ := strings.Cut(pair, "@")
		if m.offsets[topic] == nil {
			m.offsets[topic] = map[string]map[int32]int64{}
		}
		m.offsets[topic][group] = offsets
	}

	topics, err := caller.Get[struct {
		Table map[string]remoting.TopicConfig `json:"topicConfigTable"`
	}](m.conn, wire.GetAllTopicConfigs, nil)
	if err := orNoTable(err, topics.Table); err != nil {
		return fmt.Errorf("read the topics: %w", err)
	}
	m.topics = topics.Table

	reply, err := m.conn.Call(wire.GetBrokerConfig, nil, nil)
	if err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	// This is no properties file: RocketMQ escapes nothing in it.
	m.settings = map[string]string{}
	for line := range strings.Lines(string(reply.Body)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		m.settings[name] = value
	}
	return nil
}

func (m *master) groups() (map[string]remoting.GroupConfig, error) {
	groups, err := caller.Get[struct {
		Table map[string]remoting.GroupConfig `json:"subscriptionGroupTable"`
	}](m.conn, wire.GetAllGroups, nil)
	if err := orNoTable(err, groups.Table); err != nil {
		return nil, fmt.Errorf("read the groups: %w", err)
	}
	return groups.Table, nil
}

func isSystemGroup(name string) bool {
	return slices.Contains(systemGroups, name) || strings.HasPrefix(name, "CID_RMQ_SYS_")
}

func (m *master) isSystemTopic(name string) bool {
	own := []string{m.name, m.cluster, m.cluster + "_REPLY_TOPIC", m.settings["msgTraceTopicName"]}
	return slices.Contains(systemTopics, name) || slices.Contains(own, name) || strings.HasPrefix(strings.ToLower(name), "rmq_sys_")
}

func (m *master) isForApplications(topic string) bool {
	return !m.isSystemTopic(topic) && !naming.IsGroupTopic(topic)
}

// offers reports whether routes lead producers to a topic on this master.
func (m *master) offers(t remoting.TopicConfig) bool {
	permissions, err := strconv.Atoi(cmp.Or(m.settings["brokerPermission"], "6"))
	return t.WriteQueues > 0 && t.Permissions&wire.PermitWrite != 0 && (err != nil || permissions&wire.PermitWrite != 0)
}

// span is the offsets that a queue has.
type span struct {
	Min int64 `json:"minOffset"`
	Max int64 `json:"maxOffset"`
}

func (s span) after(offset int64) int64 { return max(s.Max-max(s.Min, offset), 0) }

// queueKey matches a queue that is written as an object's key, which JSON does not allow.
var queueKey = regexp.MustCompile(`\{[^{}]*"queueId":(\d+)[^{}]*\}:`)

func parseSpans(body []byte) (map[int32]span, error) {
	var table offsetTable[int32, span]
	err := wire.UnmarshalJSON(queueKey.ReplaceAll(body, []byte(`"$1":`)), &table)
	return table.Rows, orNoTable(err, table.Rows)
}

// spans returns none for a topic that the master lacks.
func (m *master) spans(topic string) (spans map[int32]span, err error) {
	reply, err := m.conn.Call(wire.GetTopicStats, caller.Fields{"topic": topic}, nil)
	if caller.Refused(err, wire.TopicNotExist) {
		return nil, nil
	}
	if err == nil {
		spans, err = parseSpans(reply.Body)
	}
	if err != nil {
		return nil, fmt.Errorf("read the queues of topic %s: %w", topic, err)
	}
	// Up to 5.2, RocketMQ lists only the queues that take sends.
	for queue := range m.topics[topic].ReadQueues {
		if _, listed := spans[queue]; listed {
			continue
		}
		if spans[queue], err = m.span(topic, queue); err != nil {
			return nil, err
		}
	}
	return spans, nil
}

// span is for the queues that RocketMQ may use without listing them.
func (m *master) span(topic string, queue int32) (s span, err error) {
	ask := func(code wire.Code) (int64, error) {
		reply, err := m.conn.Call(code, caller.Fields{"topic": topic, "queueId": queue}, nil)
		if err != nil {
			return 0, fmt.Errorf("read queue %d of topic %s: %w", queue, topic, err)
		}
		return strconv.ParseInt(string(reply.Field("offset")), 10, 64)
	}
	if s.Max, err = ask(wire.GetMaxOffset); err == nil && s.Max > 0 {
		s.Min, err = ask(wire.GetMinOffset)
	}
	return s, err
}
