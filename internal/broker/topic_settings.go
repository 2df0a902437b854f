package broker

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// TopicSettings is all that an operator decides about a topic.
type TopicSettings struct {
	TopicConfig
	Dedup Dedup
}

// DefaultTopic returns the settings of a topic for which nobody has chosen any.
func DefaultTopic(name string) TopicSettings { return TopicSettings{TopicConfig: defaultTopic(name)} }

func (s *TopicSettings) check() error {
	return errors.Join(checkShape(s.TopicConfig), checkDedup(s.Name, s.Dedup))
}

// CreateTopic makes a topic with all its settings at once. It changes none that
// exists, and refuses unless that one has the same settings.
func (b *Broker) CreateTopic(s TopicSettings) (created bool, commit *Commit, err error) {
	if s.WriteQueues < 1 || s.WriteQueues > MaxQueuesPerTopic {
		return false, nil, fmt.Errorf("%w: a new topic has 1 to %d queues, not %d", ErrInvalid, MaxQueuesPerTopic, s.WriteQueues)
	}
	if err := s.check(); err != nil {
		return false, nil, err
	}
	commit, err = b.store.Change(func(d *store.Draft) error {
		old := d.Topic(s.Name)
		if created = old == nil; created {
			return b.putChosen(d, nil, s)
		}
		layout := cmp.Or(s.Order.Layout, old.Order.Layout)
		s.FirstUse, s.Order = old.FirstUse, old.Order
		s.Order.Layout = layout
		if s != (TopicSettings{old.TopicConfig, old.Dedup}) {
			return fmt.Errorf("topic %s %w, with other settings; see apogee topic show, update and resize", s.Name, ErrExists)
		}
		return nil
	})
	return created, commit, err
}

// ChangeTopic changes some of a topic's settings, which must not be its name or its queues.
func (b *Broker) ChangeTopic(name string, change func(*TopicSettings)) (*Commit, error) {
	if err := naming.CheckTopic(name); err != nil {
		return nil, err
	}
	return b.store.Change(func(d *store.Draft) error {
		old := d.Topic(name)
		if old == nil {
			return noSuchTopic(name)
		}
		s := TopicSettings{old.TopicConfig, old.Dedup}
		if change(&s); old.Order.PausedAt(d.Now()) && !s.Ordered && old.Ordered {
			return fmt.Errorf("%w: topic %s is being resized; finish that first", ErrForbidden, name)
		}
		if err := s.check(); err != nil {
			return err
		}
		return b.putChosen(d, old, s)
	})
}

// putChosen leaves the list of an ordered topic's queues to a resize, once there is one.
func (b *Broker) putChosen(d *store.Draft, old *store.DraftTopic, s TopicSettings) (err error) {
	if s.Order, err = b.orderAfter(old, s.TopicConfig); err != nil {
		return err
	}
	s.FirstUse = false
	return b.putSettings(d, s)
}

func (b *Broker) putSettings(d *store.Draft, s TopicSettings) error {
	t, err := b.putTopic(d, s.TopicConfig)
	if err != nil || t.Dedup == s.Dedup {
		return err
	}
	return d.SetDedup(t, s.Dedup)
}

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
		if queues < 0 || queues > MaxQueuesPerTopic {
			return fmt.Errorf("%w: a topic has 0 to %d queues, not %d", ErrInvalid, MaxQueuesPerTopic, queues)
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
