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
	return errors.Join(checkShape(s.TopicConfig), CheckDedup(s.Name, s.Dedup))
}

// CreateTopic makes a topic with all its settings at once. It changes none that
// exists, and refuses unless that one has the same settings.
func (b *Broker) CreateTopic(s TopicSettings) (created bool, commit *Commit, err error) {
	if s.WriteQueues < 1 || s.WriteQueues > maxQueuesPerTopic {
		return false, nil, fmt.Errorf("%w: a new topic has 1 to %d queues, not %d", ErrInvalid, maxQueuesPerTopic, s.WriteQueues)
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
