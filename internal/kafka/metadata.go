package kafka

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

// noEpoch is every leader epoch. What a consumer has read is committed, and no
// leader takes it back, so clients have nothing to check.
const noEpoch = -1

// topicID is a topic's id as Kafka's clients know it.
type topicID = [16]byte

// idOf is the same on every member, and differs for each life of a name. A topic
// that its first record will make has the id already.
func (s *session) idOf(topic *broker.Topic) topicID {
	var life uint32
	if topic.Reborn {
		life = topic.ID
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s", s.group.View().Group, life, topic.Name))
	return topicID(sum[:])
}

// visibleTopics yields the topics on which the caller has any right.
func (s *session) visibleTopics(yield func(*broker.Topic) bool) {
	for _, name := range s.broker.Topics() {
		if topic, err := s.broker.Topic(name); err == nil && s.sees(auth.OnTopic(auth.See, name)) && !yield(topic) {
			return
		}
	}
}

// topicFinder returns a function that gives the name for an id. It goes through the topics once at most.
func (s *session) topicFinder() func(topicID) (string, error) {
	var names map[topicID]string
	return func(id topicID) (string, error) {
		if names == nil {
			names = map[topicID]string{}
			for topic := range s.visibleTopics {
				names[s.idOf(topic)] = topic.Name
			}
		}
		if name, found := names[id]; found {
			return name, nil
		}
		return "", coded{unknownTopicID, broker.ErrNoTopic}
	}
}

// distinct leaves out repeats, by which a small request could ask for a huge reply.
func distinct[T comparable](all []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		seen := map[T]bool{}
		for _, one := range all {
			if !seen[one] && !yield(one) {
				return
			}
			seen[one] = true
		}
	}
}

// listing builds a Metadata response.
type listing struct {
	*session
	topology
	*kmsg.MetadataResponse
	// partitions are alike in all topics, so each has a prefix of these.
	partitions []kmsg.MetadataResponseTopicPartition
}

func (s *session) metadata(request *kmsg.MetadataRequest) {
	if s.namesTooMany(len(request.Topics)) {
		return
	}
	s.conn.AwaitRoom()
	l := listing{session: s, topology: s.topology(), MetadataResponse: kmsg.NewPtrMetadataResponse()}
	l.Brokers, l.ClusterID, l.ControllerID = l.nodes, &l.id, l.leader.NodeID
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for topic := range s.visibleTopics {
			l.add(topic)
		}
	}
	var names []string
	nameOf := s.topicFinder()
	for _, wanted := range request.Topics {
		if wanted.Topic != nil && (*wanted.Topic != "" || wanted.TopicID == topicID{}) {
			names = append(names, *wanted.Topic)
		} else if name, err := nameOf(wanted.TopicID); err == nil {
			names = append(names, name)
		} else {
			l.refuse(wanted.Topic, wanted.TopicID, err)
		}
	}
	catchUp := sync.OnceValue(s.catchUp)
	for name := range distinct(names) {
		topic, err := s.findTopic(name)
		if errors.Is(err, broker.ErrNoTopic) && (request.Version < 4 || request.AllowAutoTopicCreation) {
			if err = catchUp(); err == nil {
				topic, err = s.futureTopic(name)
			}
		}
		if err == nil {
			l.add(topic)
		} else {
			l.refuse(&name, topicID{}, err)
		}
	}
	s.reply(l.MetadataResponse)
}

func (s *session) findTopic(name string) (*broker.Topic, error) {
	if err := naming.CheckTopic(name); err != nil {
		return nil, err
	}
	if err := s.allow(auth.OnTopic(auth.See, name)); err != nil {
		return nil, err
	}
	return s.broker.Topic(name)
}

// catchUp keeps a follower from taking a topic that is new for one that is yet to come.
// Producers would spread their keys over the wrong number of partitions for minutes.
func (s *session) catchUp() error {
	const patience = time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := s.group.CatchUp(ctx); err != nil {
		return coded{leaderNotAvailable, err}
	}
	return nil
}

// futureTopic gives a topic that its first record would make the shape that it will have, as a route does.
func (s *session) futureTopic(name string) (*broker.Topic, error) {
	if topic, err := s.broker.Topic(name); err == nil {
		return topic, nil
	}
	future, err := s.broker.Route(name)
	return &broker.Topic{TopicConfig: future}, err
}

func (l *listing) add(topic *broker.Topic) {
	for len(l.partitions) < int(topic.ReadQueues) {
		p := kmsg.MetadataResponseTopicPartition{
			Partition: int32(len(l.partitions)), Leader: l.leader.NodeID, LeaderEpoch: noEpoch, Replicas: l.replicas, ISR: l.voters, OfflineReplicas: l.offline,
		}
		if p.Leader == noNode {
			p.ErrorCode = leaderNotAvailable
		}
		l.partitions = append(l.partitions, p)
	}
	l.Topics = append(l.Topics, kmsg.MetadataResponseTopic{
		Topic: &topic.Name, TopicID: l.idOf(topic), IsInternal: !l.broker.IsForApplications(topic.Name),
		Partitions: l.partitions[:topic.ReadQueues], AuthorizedOperations: unstatedOperations,
	})
}

func (l *listing) refuse(name *string, id topicID, err error) {
	l.Topics = append(l.Topics, kmsg.MetadataResponseTopic{Topic: name, TopicID: id, ErrorCode: l.code(err, ofTopics), AuthorizedOperations: unstatedOperations})
}
