package remoting

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// TopicConfig is broker.TopicConfig as RocketMQ spells it.
type TopicConfig struct {
	Name        string `json:"topicName"`
	ReadQueues  int32  `json:"readQueueNums"`
	WriteQueues int32  `json:"writeQueueNums"`
	Permissions int32  `json:"perm"`
	Ordered     bool   `json:"order"`
	// Attributes are changes: a + before the name sets one, and a - removes it.
	Attributes map[string]string `json:"attributes,omitempty"`
}

func spellTopic(t broker.TopicConfig) TopicConfig {
	return TopicConfig{t.Name, t.ReadQueues, t.WriteQueues, wire.Permissions(t.Readable, t.Writable), t.Ordered, nil}
}

// Config refuses an attribute that would promise something other than what a topic does.
func (t *TopicConfig) Config() (broker.TopicConfig, error) {
	config := broker.TopicConfig{
		Name: t.Name, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues,
		Readable: t.Permissions&wire.PermitRead != 0, Writable: t.Permissions&wire.PermitWrite != 0, Ordered: t.Ordered,
	}
	for written, value := range t.Attributes {
		switch name := strings.TrimPrefix(written, "+"); {
		case name == "message.type":
			config.Ordered = config.Ordered || value == "FIFO"
		case strings.HasPrefix(name, "-"), name == "queue.type", name == "cleanup.policy" && value == "DELETE", name == "reserve.time" && value == "-1":
		default:
			return config, fmt.Errorf("%w: a topic cannot have the attribute %.40q as %.40q, and keeps all messages for the broker's retention; leave it out", broker.ErrInvalid, name, value)
		}
	}
	return config, nil
}

func (s *session) putTopic(request *wire.Frame) error {
	args := request.Args()
	t := TopicConfig{args.Text("topic"), args.Int32("readQueueNums"), args.Int32("writeQueueNums"), args.Int32("perm"), args.Bool("order"), map[string]string{}}
	if err := args.Err(); err != nil {
		return err
	}
	const maxAttributes = 64
	for _, attribute := range strings.SplitN(string(request.Field("attributes")), ",", maxAttributes) {
		if name, value, _ := strings.Cut(attribute, "="); name != "" {
			t.Attributes[name] = value
		}
	}
	commit, err := s.storeTopic(&t)
	return s.acknowledge(request, commit, err)
}

type topicList struct {
	Topics []TopicConfig `json:"topicConfigList"`
}

func (s *session) admitTopics(_ *wire.Frame, body topicList) error {
	needs := []auth.Need{auth.AnyAccount}
	for _, t := range body.Topics {
		needs = append(needs, auth.OnTopic(createOrChange, t.Name))
	}
	return s.allow(needs...)
}

func (s *session) putTopics(request *wire.Frame, body topicList) error {
	commit, err := storeEach(body.Topics, s.storeTopic)
	return s.acknowledge(request, commit, err)
}

// storeEach returns the last commit, which succeeds only after those before it.
func storeEach[T any](list []T, store func(*T) (*broker.Commit, error)) (last *broker.Commit, err error) {
	for i := range list {
		commit, err := store(&list[i])
		if err != nil && i > 0 {
			err = fmt.Errorf("the list stopped at entry %d: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
		last = cmp.Or(commit, last)
	}
	return last, nil
}

func (s *session) storeTopic(t *TopicConfig) (commit *broker.Commit, err error) {
	config, err := t.Config()
	if err != nil {
		return nil, err
	}
	old, _ := s.broker.Topic(t.Name)
	if old == nil {
		if err := s.allow(auth.OnTopic(auth.Create, t.Name)); err != nil {
			return nil, err
		}
	} else if old.ReadQueues == t.ReadQueues && old.WriteQueues == t.WriteQueues && spellTopic(old.TopicConfig).Permissions != spellTopic(config).Permissions {
		// This is updateTopicPerm, which calls every topic unordered.
		config.Ordered = config.Ordered || old.Ordered
	}
	changed := true
	if s.sees(auth.OnTopic(auth.Administer, t.Name)) {
		commit, err = s.broker.PutTopic(config)
	} else if changed, commit, err = s.broker.CreateTopic(broker.TopicSettings{TopicConfig: config}); errors.Is(err, broker.ErrExists) {
		err = cmp.Or(s.allow(auth.OnTopic(auth.Administer, t.Name)), err)
	}
	if err == nil && changed {
		s.audit(auth.Change, "set topic %s to %d read and %d write queues, permission %d, ordered %v", t.Name, t.ReadQueues, t.WriteQueues, t.Permissions, config.Ordered)
	}
	return commit, err
}

func (s *session) deleteTopic(request *wire.Frame) error {
	name := string(request.Field("topic"))
	old, _ := s.broker.Topic(name)
	commit, err := s.broker.DeleteTopic(name)
	if err == nil && old != nil {
		s.audit(auth.Change, "deleted topic %s", name)
	}
	return s.acknowledge(request, commit, err)
}

// aboutTopic is report for a topic that must exist.
func (s *session) aboutTopic(request *wire.Frame, name string, read func(*broker.Topic) (transport.Answer, error)) error {
	return s.report(request, func() (transport.Answer, error) {
		topic, err := s.broker.Topic(name)
		if err != nil {
			return transport.Answer{}, err
		}
		return read(topic)
	})
}

func (s *session) showTopic(request *wire.Frame) error {
	return s.aboutTopic(request, string(request.Field("topic")), func(t *broker.Topic) (transport.Answer, error) {
		return transport.JSON(spellTopic(t.TopicConfig)), nil
	})
}

func (s *session) listTopics(request *wire.Frame) error {
	return s.report(request, func() (transport.Answer, error) {
		topics := map[string]TopicConfig{}
		for _, name := range s.broker.Topics() {
			if t, _ := s.broker.Topic(name); t != nil && s.seesTopic(name) {
				topics[name] = spellTopic(t.TopicConfig)
			}
		}
		return transport.JSON(object{"topicConfigTable": topics, "dataVersion": object{}}), nil
	})
}

func (s *session) listSystemTopics(request *wire.Frame) error {
	return s.report(request, func() (transport.Answer, error) {
		names := slices.DeleteFunc(append([]string{}, s.broker.Topics()...), func(name string) bool {
			return s.broker.IsForApplications(name) || naming.IsGroupTopic(name) || !s.seesTopic(name)
		})
		return transport.JSON(object{"topicList": names}), nil
	})
}

func (s *session) listReaders(request *wire.Frame) error {
	topic := string(request.Field("topic"))
	return s.report(request, func() (transport.Answer, error) {
		groups, err := s.broker.Readers(topic)
		groups = slices.DeleteFunc(append([]string{}, groups...), func(name string) bool { return !s.seesGroup(name) })
		return transport.JSON(object{"groupList": groups}), err
	})
}

func (s *session) showQueues(request *wire.Frame) error {
	name := string(request.Field("topic"))
	return s.report(request, func() (transport.Answer, error) {
		var queues queueTable
		topic, err := s.broker.Topic(name)
		if err != nil {
			// The route may have this broker because a send would make the topic, and a refusal would fail the command.
			_, err = s.broker.Route(name)
			return bounded(queues.in(nil)), err
		}
		for queue := int32(0); queue < topic.ReadQueues && err == nil; queue++ {
			end := s.broker.MaxOffset(name, queue)
			first, firstErr := s.broker.MinOffset(name, queue)
			newest, newestErr := s.broker.StoredAt(name, queue, end-1)
			err = cmp.Or(firstErr, newestErr)
			queues.put(messageQueue{s.broker.Name(), queue, name}, object{"minOffset": first, "maxOffset": end, "lastUpdateTimestamp": newest})
		}
		return bounded(queues.in(object{"topicPutTps": s.broker.Metrics().SendRate(name)})), err
	})
}
