package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// Share is a broker group's part of a topic.
type Share struct {
	TopicSettings
	// Readers are the groups that read it here.
	Readers []string `json:"readers,omitempty"`
}

// Shares returns those of the topics that exist.
func (b *Broker) Shares(names []string) (map[string]Share, error) {
	if err := b.AwaitCurrent(); err != nil {
		return nil, err
	}
	shares := map[string]Share{}
	for _, name := range names {
		if t := b.store.Topic(name); t != nil {
			share := Share{TopicSettings: TopicSettings{t.TopicConfig, t.Dedup}}
			share.Order.Paused = t.Order.PausedAt(b.Now())
			shares[name] = share
		}
	}
	return shares, b.eachReading(func(group, topic string, _ reading) error {
		if share, wanted := shares[topic]; wanted {
			share.Readers = append(share.Readers, group)
			shares[topic] = share
		}
		return nil
	})
}

// Step is one step of a resize, whose caller has seen to it that nothing is hidden
// or overtaken. Its Readers start at the beginning of what is sent to new queues,
// however late they come.
type Step struct {
	Share
	// After is the Order.Version that the topic must have, so that two resizes cannot mix.
	After int64 `json:"after"`
	// PauseFor, unless it is 0, ends a pause by this broker's clock.
	PauseFor time.Duration `json:"pauseFor,omitempty"`
}

// Reshape takes a step for each of some topics, which it makes if they are missing.
func (b *Broker) Reshape(steps []Step) (*Commit, error) {
	for _, step := range steps {
		err := errors.Join(naming.CheckNewTopic(step.Name), checkShape(step.TopicConfig), step.check())
		for _, group := range step.Readers {
			err = errors.Join(err, naming.CheckAnyGroup(group))
		}
		if err != nil {
			return nil, err
		}
	}
	return b.store.Change(func(d *store.Draft) error {
		for _, step := range steps {
			if t := d.Topic(step.Name); t != nil && t.Order.Version != step.After || t == nil && step.After != 0 {
				return fmt.Errorf("%w: another command has resized or deleted topic %s meanwhile; let it finish", ErrTooLate, step.Name)
			}
		}
		for _, step := range steps {
			if err := b.takeStep(d, step); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *Broker) takeStep(d *store.Draft, step Step) error {
	if step.Order.Until = 0; step.Order.Paused && step.PauseFor > 0 {
		step.Order.Until = d.Now() + step.PauseFor.Milliseconds()
	}
	var had int32
	if old := d.Topic(step.Name); old != nil {
		had, step.Readable, step.Writable, step.Dedup = old.ReadQueues, old.Readable, old.Writable, old.Dedup
	}
	if err := b.putSettings(d, step.TopicSettings); err != nil || had >= step.ReadQueues {
		return err
	}
	t := d.Topic(step.Name)
	for _, group := range step.Readers {
		if err := b.ensureGroup(d, group); err != nil {
			return err
		}
		for queue := had; queue < t.ReadQueues; queue++ {
			_, committed, err := bookmark.Committed(d, group, t.ID, queue)
			if err == nil && !committed {
				err = bookmark.Set(d, group, t.ID, queue, t.End(queue))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Draining reports whether the group asks for no more sends, so that it can be taken away.
func (b *Broker) Draining() (bool, error) {
	draining, _, err := store.Draining.Get(b.store, store.Draining.Key())
	return draining, err
}

// SetDraining changes only what name servers are told. Sends that still come are taken.
func (b *Broker) SetDraining(draining bool) (*Commit, error) {
	return b.store.Change(func(d *store.Draft) error { return store.Draining.Put(d, store.Draining.Key(), draining) })
}
