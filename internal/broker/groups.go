package broker

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	maxGroups = 100_000
	// MaxRetryDelays bounds a group's own retry schedule.
	MaxRetryDelays = 128
	// maxClientLoad bounds the groups and subscriptions of one connection together.
	maxClientLoad = 20_000
)

// Client is one connection of a consumer.
type Client = group.Client

// DefaultGroup returns the settings of a group that is made on first use.
func DefaultGroup(name string) GroupConfig {
	return GroupConfig{Name: name, MayConsume: true, MayBroadcast: true, MaxRetries: defaultMaxRetries}
}

func (b *Broker) groupConfig(name string) GroupConfig {
	if config, known := b.store.Group(name); known {
		return config
	}
	return DefaultGroup(name)
}

// Groups returns all groups.
func (b *Broker) Groups() []GroupConfig { return b.store.Groups() }

// PutGroup creates or changes a group.
func (b *Broker) PutGroup(config GroupConfig) (*Commit, error) {
	if err := checkGroupName(config.Name); err != nil {
		return nil, err
	}
	badDelay := func(ms int64) bool { return ms < 0 || ms > MaxDelay.Milliseconds() }
	if config.MaxRetries < 0 || len(config.RetryDelays) > MaxRetryDelays || slices.ContainsFunc(config.RetryDelays, badDelay) {
		return nil, fmt.Errorf("%w: a group has 0 or more retries, and up to %d delays for them of up to 40 days each", ErrInvalid, MaxRetryDelays)
	}
	return b.store.Change(func(d *store.Draft) error { return b.putGroup(d, config) })
}

func (b *Broker) putGroup(d *store.Draft, config GroupConfig) error {
	if _, known := b.store.Group(config.Name); !known && b.store.GroupCount() >= maxGroups {
		return fmt.Errorf("%w: a broker holds %d groups at most; delete some", ErrLimit, maxGroups)
	}
	return store.Groups.Put(d, store.Groups.Key().Text(config.Name), config)
}

func (b *Broker) ensureGroup(d *store.Draft, name string) error {
	if _, applied := b.store.Group(name); applied {
		return nil
	}
	if _, proposed, err := store.Groups.Get(d, store.Groups.Key().Text(name)); proposed || err != nil {
		return err
	}
	return b.putGroup(d, DefaultGroup(name))
}

// DeleteGroup deletes a group's settings and, if asked, all memory of what it has read.
func (b *Broker) DeleteGroup(name string, withOffsets bool) (*Commit, error) {
	if err := checkGroupName(name); err != nil {
		return nil, err
	}
	return b.store.Change(func(d *store.Draft) error {
		b.config.Log.Info("deleting a group", "group", name, "offsets", withOffsets)
		d.Delete(store.Groups.Key().Text(name))
		if !withOffsets {
			return nil
		}
		return errors.Join(d.DeletePrefix(store.Offsets.Key().Text(name)), d.DeletePrefix(store.Subscriptions.Key().Text(name)))
	})
}

// Consumer is what a heartbeat says about one of its client's groups.
type Consumer struct {
	Group     string
	Broadcast bool
	Start     Start
	Topics    []TopicSubscription
}

// TopicSubscription is a consumer's interest in one topic.
type TopicSubscription struct {
	Topic      string
	Expression filter.Expression
	Version    int64
}

// Heartbeat keeps a client in a group. The first one creates the group and its
// retry topic, and fixes the moment from which messages are new to it.
func (b *Broker) Heartbeat(client Client, clientID string, c Consumer) (*Commit, error) {
	if err := errors.Join(checkClientID(clientID), checkGroupName(c.Group)); err != nil {
		return nil, err
	}
	load := 1
	for _, t := range c.Topics {
		load += t.Expression.Weight()
	}
	if b.members.Load(client, c.Group)+load > maxClientLoad {
		return nil, fmt.Errorf("%w: a connection holds %d groups and subscriptions at most, and fewer with long filters; use more clients", ErrLimit, maxClientLoad)
	}
	member := group.Member{ClientID: clientID, Load: load, Subscriptions: make(map[string]group.Subscription, len(c.Topics))}
	for _, t := range c.Topics {
		if err := checkTopicName(t.Topic); err != nil {
			return nil, err
		}
		compiled, invalid := filter.Compile(t.Expression)
		member.Subscriptions[t.Topic] = group.Subscription{Broadcast: c.Broadcast, Version: t.Version, Filter: compiled, Invalid: invalid}
	}

	commit, err := b.store.Change(func(d *store.Draft) error {
		if err := b.ensureGroup(d, c.Group); err != nil {
			return err
		}
		if retry := retryPrefix + c.Group; d.Topic(retry) == nil {
			if _, err := b.putTopic(d, defaultTopic(retry)); err != nil {
				return err
			}
		}
		for _, t := range c.Topics {
			if err := subscribe(d, c.Group, t, c.Start); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		b.members.Join(time.Now(), client, c.Group, member)
	}
	return commit, err
}

// Leave removes a client from a group.
func (b *Broker) Leave(groupName, clientID string) { b.members.Leave(groupName, clientID) }

// Disconnect removes a connection from its groups. Its locks stay: the client
// may still be working on those queues.
func (b *Broker) Disconnect(client Client) { b.members.Disconnect(client) }

// Members returns the ids of a group's clients, among which they divide its queues.
func (b *Broker) Members(groupName string) []string { return b.members.ClientIDs(groupName) }
