package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	defaultQueues     = 4
	maxQueuesPerTopic = 1 << 16
)

// MaxQueuesPerTopic holds on each broker group.
const MaxQueuesPerTopic = maxQueuesPerTopic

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

// PutTopic creates or changes a topic, unless that would hide unread messages or
// move an ordered topic's keys. It waits for the disk when it takes queues away.
func (b *Broker) PutTopic(config TopicConfig) (*Commit, error) {
	if err := checkShape(config); err != nil {
		return nil, err
	}
	if t := b.store.Topic(config.Name); t != nil && config.ReadQueues < t.ReadQueues {
		if err := b.checkNoneStranded(config); err != nil {
			return nil, err
		}
	}
	var old TopicConfig
	commit, err := b.store.Change(func(d *store.Draft) (err error) {
		t := d.Topic(config.Name)
		if t != nil {
			old = t.TopicConfig
		}
		if config.Order, err = b.orderAfter(t, config); err == nil {
			config.FirstUse = false
			_, err = b.putTopic(d, config)
		}
		return err
	})
	if err != nil || config.ReadQueues >= old.ReadQueues {
		return commit, err
	}
	// A send may have come between the check and the change.
	if err = b.checkNoneStranded(config); err != nil {
		return nil, errors.Join(err, b.store.ChangeAndWait(func(d *store.Draft) (err error) {
			if t := d.Topic(config.Name); t != nil && t.TopicConfig == config {
				_, err = d.PutTopic(old)
			}
			return err
		}))
	}
	return commit, nil
}

func checkShape(config TopicConfig) error {
	for _, queues := range []int32{config.ReadQueues, config.WriteQueues} {
		if queues < 0 || queues > maxQueuesPerTopic {
			return fmt.Errorf("%w: a topic has 0 to %d queues, not %d", ErrInvalid, maxQueuesPerTopic, queues)
		}
	}
	if config.WriteQueues > config.ReadQueues {
		return fmt.Errorf("%w: with %d write queues and %d read queues, topic %.127s would take messages that nobody can read; raise the read queues first",
			ErrForbidden, config.WriteQueues, config.ReadQueues, config.Name)
	}
	return CheckLayout(config.Order.Layout)
}

func (b *Broker) checkNoneStranded(config TopicConfig) error {
	backlogs, err := b.Backlogs(map[string]int32{config.Name: config.ReadQueues})
	for _, backlog := range backlogs {
		if backlog.Stranded {
			return fmt.Errorf("%w: going down to %d read queues would hide messages: %v; use apogee topic resize, which waits for them",
				ErrForbidden, config.ReadQueues, backlog)
		}
	}
	return err
}

// orderAfter lets a change state the layout of a topic that has none. The rest is for a resize.
func (b *Broker) orderAfter(t *store.DraftTopic, config TopicConfig) (order Order, err error) {
	if t != nil {
		order = t.Order
		hasKeys := order.PausedAt(b.Now()) || t.Ordered && (order.Layout != "" || hasHadMessages(t))
		if hasKeys && config.WriteQueues != t.WriteQueues {
			return order, fmt.Errorf("%w: topic %s is ordered, and another number of queues would let messages overtake; use apogee topic resize", ErrForbidden, t.Name)
		}
	}
	if order.Layout = cmp.Or(order.Layout, config.Order.Layout); !config.Ordered {
		order.Layout = ""
	}
	if order.Layout != "" && ParseLayout(order.Layout)[b.Name()] != config.WriteQueues {
		return order, fmt.Errorf("%w: the layout %.200q must give %s its %d write queues", ErrInvalid, order.Layout, b.Name(), config.WriteQueues)
	}
	return order, nil
}

func hasHadMessages(t *store.DraftTopic) bool {
	for queue := range t.Queues {
		if t.End(queue) > 0 {
			return true
		}
	}
	return false
}

func (b *Broker) putTopic(d *store.Draft, config TopicConfig) (*store.DraftTopic, error) {
	if err := naming.CheckNewTopic(config.Name); err != nil {
		return nil, err
	}
	topics, queues := d.Counts()
	added := max(config.ReadQueues, config.WriteQueues)
	if old := d.Topic(config.Name); old != nil {
		added -= old.Queues
	} else if err := b.claim(topicStock, config.Name, 1, topics); err != nil {
		return nil, err
	}
	if err := b.claim(queueStock, config.Name, int(added), queues); err != nil {
		return nil, err
	}
	return d.PutTopic(config)
}

// DeleteTopic deletes a topic with its messages and offsets, if there is one.
func (b *Broker) DeleteTopic(name string) (*Commit, error) {
	if err := naming.CheckTopic(name); err != nil {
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
			if err := errors.Join(d.DeletePrefix(store.OffsetsOf(g.Name, topic.ID)), d.DeletePrefix(store.CommitNotesOf(g.Name).Number(uint64(topic.ID)))); err != nil {
				return err
			}
		}
		b.config.Log.Info("deleting a topic", "topic", name)
		return nil
	})
}
