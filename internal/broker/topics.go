package broker

import (
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	defaultQueues = 4
	// MaxQueuesPerTopic holds on each broker group.
	MaxQueuesPerTopic = 1 << 16
)

// defaultTopic returns the shape of a topic that is made on first use.
func defaultTopic(name string) TopicConfig {
	queues := int32(defaultQueues)
	if naming.IsGroupTopic(name) {
		queues = 1
	}
	return TopicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Readable: true, Writable: true, FirstUse: true}
}

// FirstUseTopic returns the topic that a send to an unknown name would make.
func FirstUseTopic(name string) (TopicConfig, error) {
	return defaultTopic(name), naming.CheckNewTopic(name)
}

// AutoCreates reports whether a send may make a topic.
func (b *Broker) AutoCreates() bool { return b.config.AutoCreate }

// Route returns a topic as clients should see it. One that the first send would
// create already has its future shape, so producers and consumers may start in any order.
func (b *Broker) Route(name string) (TopicConfig, error) {
	return b.shape(name, b.store.Topic(name))
}

func (b *Broker) shape(name string, topic *store.Topic) (TopicConfig, error) {
	if topic != nil {
		return topic.TopicConfig, nil
	}
	if err := naming.CheckTopic(name); err != nil {
		return TopicConfig{}, err
	}
	// Retries, dead letters, replies and traces must work whatever the switch says.
	if !b.config.AutoCreate && !naming.IsGroupTopic(name) && !slices.Contains(b.builtInTopics(), name) {
		return TopicConfig{}, fmt.Errorf("%w: %s; create it first, since this broker runs with --no-auto-create", ErrNoTopic, name)
	}
	return defaultTopic(name), nil
}

func (b *Broker) builtInTopics() []string { return append(b.traceTopics(), b.replyTopic) }

func checkQueue(topic string, queue, count int32) error {
	if queue < 0 || queue >= count {
		return fmt.Errorf("%w: topic %s has %d queues for this use, so no queue %d; fetch its route again", ErrNoQueue, topic, count, queue)
	}
	return nil
}

// Topic is a topic that exists.
type Topic = store.Topic

// Topic returns a topic that exists, unlike Route.
func (b *Broker) Topic(name string) (*Topic, error) {
	if topic := b.store.Topic(name); topic != nil {
		return topic, nil
	}
	if err := naming.CheckTopic(name); err != nil {
		return nil, err
	}
	return nil, noSuchTopic(name)
}

func noSuchTopic(name string) error {
	return fmt.Errorf("%w: %s; see apogee topic list", ErrNoTopic, name)
}

// Topics returns the names of the topics that exist.
func (b *Broker) Topics() []string { return b.store.Topics() }

// RoutedTopics returns the topics that need a route whatever name servers guess.
func (b *Broker) RoutedTopics() []TopicConfig {
	var topics []TopicConfig
	for _, name := range b.builtInTopics() {
		if b.store.Topic(name) == nil {
			topics = append(topics, defaultTopic(name))
		}
	}
	for _, name := range b.store.Topics() {
		if t := b.store.Topic(name); t != nil {
			topics = append(topics, t.TopicConfig)
		}
	}
	return topics
}

// TopicsChanged signals to one reader that a topic has been made, changed or deleted.
func (b *Broker) TopicsChanged() <-chan struct{} { return b.store.TopicsChanged() }

func (b *Broker) draftShape(name string, topic *store.DraftTopic) (TopicConfig, error) {
	if topic == nil {
		return b.shape(name, nil)
	}
	return topic.TopicConfig, nil
}

// IsForApplications reports whether consumer groups are meant to read a topic as it fills.
func (b *Broker) IsForApplications(topic string) bool {
	return !naming.IsGroupTopic(topic) && topic != b.replyTopic && !naming.IsSharedTraceTopic(topic)
}
