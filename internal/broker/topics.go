package broker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/internal/store"
)

const (
	defaultQueues = 4

	maxTopics         = 100_000
	maxQueuesPerTopic = 1 << 16
	maxQueues         = 500_000
)

// defaultTopic returns the shape of a topic that is made on first use.
func defaultTopic(name string) TopicConfig {
	queues := int32(defaultQueues)
	if isGroupTopic(name) {
		queues = 1
	}
	return TopicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Readable: true, Writable: true}
}

func isGroupTopic(name string) bool {
	return strings.HasPrefix(name, retryPrefix) || isDeadLetterTopic(name)
}

// Route returns a topic as clients should see it. One that the first send would
// create already has its future shape, so producers and consumers may start in any order.
func (b *Broker) Route(name string) (TopicConfig, error) {
	return b.shape(name, b.store.Topic(name))
}

func (b *Broker) shape(name string, topic *store.Topic) (TopicConfig, error) {
	if topic != nil {
		return topic.TopicConfig, nil
	}
	if err := checkTopicName(name); err != nil {
		return TopicConfig{}, err
	}
	// Retries, dead letters and replies must work whatever the switch says.
	if !b.config.AutoCreate && !isGroupTopic(name) && name != b.replyTopic() {
		return TopicConfig{}, fmt.Errorf("%w: %s; create it first, since this broker runs with --no-auto-create", ErrNoTopic, name)
	}
	return defaultTopic(name), nil
}

func checkQueue(topic string, queue, count int32) error {
	if queue < 0 || queue >= count {
		return fmt.Errorf("%w: topic %s has %d queues for this use, so no queue %d; fetch its route again", ErrNoQueue, topic, count, queue)
	}
	return nil
}

// Topics returns the names of the topics that exist.
func (b *Broker) Topics() []string { return b.store.Topics() }

// PutTopic creates or changes a topic.
func (b *Broker) PutTopic(config TopicConfig) (*Commit, error) {
	for _, queues := range []int32{config.ReadQueues, config.WriteQueues} {
		if queues < 0 || queues > maxQueuesPerTopic {
			return nil, fmt.Errorf("%w: a topic has 0 to %d queues, not %d", ErrInvalid, maxQueuesPerTopic, queues)
		}
	}
	return b.store.Change(func(d *store.Draft) error {
		_, err := b.putTopic(d, config)
		return err
	})
}

func (b *Broker) putTopic(d *store.Draft, config TopicConfig) (*store.DraftTopic, error) {
	if err := checkNewTopicName(config.Name); err != nil {
		return nil, err
	}
	topics, queues := d.Counts()
	added := max(config.ReadQueues, config.WriteQueues)
	if old := d.Topic(config.Name); old != nil {
		added -= old.Queues
	} else {
		topics++
	}
	if topics > maxTopics || queues+int(added) > maxQueues {
		return nil, fmt.Errorf("%w: a broker holds %d topics and %d queues at most; delete some", ErrLimit, maxTopics, maxQueues)
	}
	return d.PutTopic(config)
}

// DeleteTopic deletes a topic with its messages and offsets, if there is one.
func (b *Broker) DeleteTopic(name string) (*Commit, error) {
	if err := checkTopicName(name); err != nil {
		return nil, err
	}
	groups := b.store.Groups()
	return b.store.Change(func(d *store.Draft) error {
		topic := d.Topic(name)
		if topic == nil {
			return nil
		}
		if err := errors.Join(d.DeleteTopic(topic), store.Purges.Put(d, purgeKey(topic.ID), topic.ID)); err != nil {
			return err
		}
		// Only tidiness: offsets name the topic's id, which never returns.
		for _, g := range groups {
			if err := d.DeletePrefix(topicOffsets(g.Name, topic.ID)); err != nil {
				return err
			}
		}
		b.config.Log.Info("deleting a topic", "topic", name)
		return nil
	})
}
