package broker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// maxRetryDelays bounds a group's own retry schedule.
const maxRetryDelays = 128

// DefaultGroup returns the settings of a group that is made on first use.
func DefaultGroup(name string) GroupConfig {
	return GroupConfig{Name: name, MayConsume: true, MayBroadcast: true, MaxRetries: group.DefaultMaxRetries}
}

func (b *Broker) groupConfig(name string) GroupConfig {
	if config, known := b.store.Group(name); known {
		return config
	}
	return DefaultGroup(name)
}

// Group returns a group that exists.
func (b *Broker) Group(name string) (GroupConfig, error) {
	if config, known := b.store.Group(name); known {
		return config, nil
	}
	if err := naming.CheckAnyGroup(name); err != nil {
		return GroupConfig{}, err
	}
	return GroupConfig{}, fmt.Errorf("%w: %s; see apogee group list", ErrNoGroup, name)
}

// Groups returns all groups.
func (b *Broker) Groups() []GroupConfig { return b.store.Groups() }

// PutGroup creates or changes a group.
func (b *Broker) PutGroup(config GroupConfig) (*Commit, error) {
	if err := naming.CheckAnyGroup(config.Name); err != nil {
		return nil, err
	}
	badDelay := func(ms int64) bool { return ms < 0 || ms > MaxDelay.Milliseconds() }
	if config.MaxRetries < 0 || len(config.RetryDelays) > maxRetryDelays || slices.ContainsFunc(config.RetryDelays, badDelay) {
		return nil, fmt.Errorf("%w: a group has 0 or more retries, and up to %d delays for them of up to 40 days each", ErrInvalid, maxRetryDelays)
	}
	return b.changeGroup(config.Name, func(stored *GroupConfig) {
		config.Paused = stored.Paused
		*stored = config
	})
}

// PauseGroup makes a group's pulls wait, or lets them go on. Its members keep their
// queues, and finish the messages that they have.
func (b *Broker) PauseGroup(name string, paused bool) (*Commit, error) {
	if err := naming.CheckAnyGroup(name); err != nil {
		return nil, err
	}
	commit, err := b.changeGroup(name, func(config *GroupConfig) { config.Paused = paused })
	if err == nil {
		b.config.Log.Info("changing whether a group is paused", "group", name, "paused", paused)
		commit.Then(func(error) { b.members.Recheck(name) })
	}
	return commit, err
}

func (b *Broker) changeGroup(name string, change func(*GroupConfig)) (*Commit, error) {
	return b.store.Change(func(d *store.Draft) error {
		config, known, err := store.Groups.Get(d, store.Groups.Key().Text(name))
		if err != nil {
			return err
		}
		if !known {
			config = DefaultGroup(name)
		}
		change(&config)
		config.Transient = false
		return b.putGroup(d, config)
	})
}

func (b *Broker) putGroup(d *store.Draft, config GroupConfig) error {
	if _, known := b.store.Group(config.Name); !known {
		if err := b.claim(groupStock, naming.RetryTopic(config.Name), 1, b.store.GroupCount()); err != nil {
			return err
		}
	}
	return store.Groups.Put(d, store.Groups.Key().Text(config.Name), config)
}

// ensureGroup makes a group that stays until it is deleted.
func (b *Broker) ensureGroup(d *store.Draft, name string) error {
	if config, applied := b.store.Group(name); applied && !config.Transient {
		return nil
	}
	if config, proposed, err := store.Groups.Get(d, store.Groups.Key().Text(name)); proposed && !config.Transient || err != nil {
		return err
	}
	return b.putGroup(d, DefaultGroup(name))
}

// DeleteGroup deletes a group's settings and, if asked, all memory of what it has read.
func (b *Broker) DeleteGroup(name string, withOffsets bool) (*Commit, error) {
	if err := naming.CheckAnyGroup(name); err != nil {
		return nil, err
	}
	commit, err := b.store.Change(func(d *store.Draft) error { return b.deleteGroup(d, name, withOffsets) })
	if err == nil {
		commit.Then(func(error) { b.members.Recheck(name) }) // It may have been paused.
	}
	return commit, err
}

func (b *Broker) deleteGroup(d *store.Draft, name string, withOffsets bool) error {
	if err := b.deleteKafkaGroup(d, name); err != nil {
		return err
	}
	b.config.Log.Info("deleting a group", "group", name, "offsets", withOffsets)
	d.Delete(store.Groups.Key().Text(name))
	if !withOffsets {
		return nil
	}
	return errors.Join(bookmark.Delete(d, name), b.dispatcher.Delete(d, name), d.DeletePrefix(store.PopModesOf(name)))
}

// RemoveGroup deletes all that belongs to a group: settings, offsets, retries and
// dead letters. The settings go last, so that a removal that fails can be repeated.
func (b *Broker) RemoveGroup(name string) (*Commit, error) {
	if _, err := b.Group(name); err != nil {
		return nil, err
	}
	if online := b.MemberCount(name); online > 0 {
		return nil, fmt.Errorf("%w: group %s has %d members online, who would make it again; stop them first", ErrForbidden, name, online)
	}
	for _, topic := range []string{naming.RetryTopic(name), naming.DeadLetterTopic(name)} {
		if naming.CheckTopic(topic) != nil {
			continue // A name that only Kafka's clients can use.
		}
		if _, err := b.DeleteTopic(topic); err != nil {
			return nil, err
		}
	}
	if _, err := b.store.Change(func(d *store.Draft) error { return d.DeletePrefix(store.Replays.Key().Text(name)) }); err != nil {
		return nil, err
	}
	return b.DeleteGroup(name, true)
}
