package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

// unstated leaves a number to the broker.
const unstated = -1

// ofChanges comes before ofTopics.
var ofChanges = kinds{
	{broker.ErrExists, topicAlreadyExists},
	{broker.ErrUnavailable, notController},
}

var errAssignment = coded{invalidReplicaAssignment, errors.New("every member of a broker group has every partition, so replicas cannot be assigned; give only the number of partitions")}

// mayChange comes before a look at the topic, which a follower may not have yet.
func (s *session) mayChange(action auth.Action, topic string) error {
	if err := naming.CheckTopic(topic); err != nil {
		return err
	}
	if err := s.allow(auth.OnTopic(action, topic)); err != nil {
		return err
	}
	return s.checkLeads()
}

func (s *session) createTopics(request *kmsg.CreateTopicsRequest) {
	if s.namesTooMany(len(request.Topics)) {
		return
	}
	response, t := kmsg.NewPtrCreateTopicsResponse(), s.topology()
	var last *broker.Commit
	var configs []kmsg.CreateTopicsResponseTopicConfig
	for _, c := range s.topicConfigs() {
		configs = append(configs, kmsg.CreateTopicsResponseTopicConfig{Name: c.name, Value: &c.value, ReadOnly: true, Source: int8(kmsg.ConfigSourceDefaultConfig)})
	}
	for _, wish := range request.Topics {
		result := kmsg.NewCreateTopicsResponseTopic()
		settings, err := s.planTopic(&wish, len(t.replicas))
		if err == nil && !request.ValidateOnly {
			err = s.createTopic(settings, &last)
		}
		if err == nil {
			result.NumPartitions, result.ReplicationFactor, result.Configs = settings.ReadQueues, int16(len(t.replicas)), configs
		}
		result.Topic = wish.Topic
		result.ErrorCode, result.ErrorMessage = s.explain(err, ofChanges, ofTopics)
		response.Topics = append(response.Topics, result)
	}
	_ = last.Wait() // Ids are known only then. If it fails, the reply is dropped.
	for i, result := range response.Topics {
		if topic, err := s.broker.Topic(result.Topic); err == nil && result.ErrorCode == 0 {
			response.Topics[i].TopicID = s.idOf(topic)
		}
	}
	s.reply(response)
}

func errTopicExists(name string) error { return fmt.Errorf("topic %s %w", name, broker.ErrExists) }

func (s *session) planTopic(wish *kmsg.CreateTopicsRequestTopic, members int) (settings broker.TopicSettings, err error) {
	if err := s.mayChange(auth.Create, wish.Topic); err != nil {
		return settings, err
	}
	if settings.TopicConfig, err = broker.FirstUseTopic(wish.Topic); err != nil {
		return settings, err
	}
	if wish.NumPartitions != unstated {
		settings.ReadQueues, settings.WriteQueues = wish.NumPartitions, wish.NumPartitions
	}
	switch _, missing := s.broker.Topic(wish.Topic); {
	case missing == nil:
		return settings, errTopicExists(wish.Topic)
	case len(wish.ReplicaAssignment) > 0:
		return settings, errAssignment
	case wish.ReplicationFactor != unstated && (wish.ReplicationFactor < 1 || int(wish.ReplicationFactor) > members):
		return settings, coded{invalidReplicationFactor, fmt.Errorf("this broker group keeps %d copies, one on each member, and not %d; leave the replication factor out", members, wish.ReplicationFactor)}
	}
	for _, c := range wish.Configs {
		if err := s.checkConfig(c.Name, c.Value); err != nil {
			return settings, err
		}
	}
	return settings, checkPartitions(settings.ReadQueues, 1)
}

func checkPartitions(count, least int32) error {
	if count < least || count > broker.MaxQueuesPerTopic {
		return coded{invalidPartitions, fmt.Errorf("the topic can have %d to %d partitions, not %d", least, broker.MaxQueuesPerTopic, count)}
	}
	return nil
}

func (s *session) createTopic(settings broker.TopicSettings, last **broker.Commit) error {
	created, commit, err := s.broker.CreateTopic(settings)
	if err != nil {
		return err
	}
	if s.await(commit); !created {
		return errTopicExists(settings.Name)
	}
	*last = commit
	s.audit("created topic %s with %d partitions", settings.Name, settings.ReadQueues)
	return nil
}

func (s *session) deleteTopics(request *kmsg.DeleteTopicsRequest) {
	if s.namesTooMany(len(request.Topics) + len(request.TopicNames)) {
		return
	}
	response, nameOf := kmsg.NewPtrDeleteTopicsResponse(), s.topicFinder()
	for i := range request.TopicNames {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &request.TopicNames[i]})
	}
	for _, wish := range request.Topics {
		var err error
		result := kmsg.DeleteTopicsResponseTopic{Topic: wish.Topic, TopicID: wish.TopicID}
		if wish.Topic == nil {
			result.Topic = new(string)
			*result.Topic, err = nameOf(wish.TopicID)
		}
		if err == nil {
			err = s.deleteTopic(*result.Topic)
		}
		result.ErrorCode, result.ErrorMessage = s.explain(err, ofChanges, ofTopics)
		response.Topics = append(response.Topics, result)
	}
	s.reply(response)
}

// administered returns a topic that the caller may change.
func (s *session) administered(name string) (*broker.Topic, error) {
	if err := s.mayChange(auth.Administer, name); err != nil {
		return nil, err
	}
	return s.broker.Topic(name)
}

func (s *session) deleteTopic(name string) error {
	if _, err := s.administered(name); err != nil {
		return err
	}
	commit, err := s.broker.DeleteTopic(name)
	if err == nil {
		s.await(commit)
		s.audit("deleted topic %s", name)
	}
	return err
}

func (s *session) createPartitions(request *kmsg.CreatePartitionsRequest) {
	if s.namesTooMany(len(request.Topics)) {
		return
	}
	response := kmsg.NewPtrCreatePartitionsResponse()
	for _, wish := range request.Topics {
		result := kmsg.CreatePartitionsResponseTopic{Topic: wish.Topic}
		result.ErrorCode, result.ErrorMessage = s.explain(s.growTopic(&wish, request.ValidateOnly), ofChanges, ofTopics)
		response.Topics = append(response.Topics, result)
	}
	s.reply(response)
}

func (s *session) growTopic(wish *kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	topic, err := s.administered(wish.Topic)
	if err != nil {
		return err
	}
	if len(wish.Assignment) > 0 {
		return errAssignment
	}
	if err := checkPartitions(wish.Count, topic.ReadQueues+1); err != nil || validateOnly {
		return err
	}
	config := topic.TopicConfig
	config.ReadQueues, config.WriteQueues = wish.Count, wish.Count
	commit, err := s.broker.PutTopic(config)
	if err == nil {
		s.await(commit)
		s.audit("raised topic %s to %d partitions", wish.Topic, wish.Count)
	}
	return err
}
