package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// Dispatcher returns what serves the consumers that receive message by message.
func (b *Broker) Dispatcher() *dispatch.Dispatcher { return b.dispatcher }

// dispatchHost implements dispatch.Host.
type dispatchHost struct{ b *Broker }

func (h dispatchHost) Route(topic string) (TopicConfig, error) { return h.b.Route(topic) }

func (h dispatchHost) Settings(name string) GroupConfig { return h.b.groupConfig(name) }

func (h dispatchHost) MayRead(d *store.Draft, name, topic string) (GroupConfig, error) {
	config := h.b.groupConfig(name)
	if !config.MayConsume {
		return config, switchedOff(name)
	}
	shape, err := h.b.draftShape(topic, d.Topic(topic))
	if err == nil && !shape.Readable {
		err = unreadable(topic)
	}
	return config, err
}

func (h dispatchHost) MayJoin(d *store.Draft, name string) error {
	return h.b.checkNoKafkaMembers(d, name, cureForTwoKinds)
}

func (h dispatchHost) Ensure(d *store.Draft, name string) error { return h.b.ensureGroup(d, name) }

func (h dispatchHost) DeadLetter(d *store.Draft, name string, m message.Message) error {
	if h.b.config.Disk.Full() {
		return ErrDiskFull
	}
	return h.b.copyOnce(d, planDeadLetter(name), m)
}

func (h dispatchHost) Retry(d *store.Draft, name string, m message.Message, due int64) error {
	return h.b.copyOnce(d, planRetryAt(name, due), m)
}

// Routes tell of the whole cluster, as clients see it.
type Routes interface {
	// ReadQueues returns how many queues consumers of a topic read on each broker group.
	ReadQueues(ctx context.Context, topic string) (map[string]int32, error)
}

// UseRoutes is called once, as the server starts.
func (b *Broker) UseRoutes(r Routes) { b.routes.Store(&r) }

// ReadQueues asks the Routes, for a classic consumer that leaves its share of the queues to the broker.
func (b *Broker) ReadQueues(ctx context.Context, topic string) (map[string]int32, error) {
	if err := naming.CheckTopic(topic); err != nil {
		return nil, err
	}
	routes := b.routes.Load()
	if routes == nil {
		return nil, ErrUnavailable
	}
	return (*routes).ReadQueues(ctx, topic)
}

// SetPopMode says whether a group's classic consumers that ask should receive a topic message by message.
func (b *Broker) SetPopMode(group, topic string, on bool) (*Commit, error) {
	if err := naming.CheckGroup(group); err != nil {
		return nil, err
	}
	if _, err := b.Route(topic); err != nil {
		return nil, err
	}
	if topic == naming.RetryTopic(group) {
		return nil, fmt.Errorf("%w: classic consumers always pull their retry topic", ErrForbidden)
	}
	commit, err := b.store.Change(func(d *store.Draft) error {
		if !d.Leads() {
			return ErrUnavailable
		}
		if err := b.ensureGroup(d, group); err != nil {
			return err
		}
		key := store.PopModesOf(group).Text(topic)
		if !on {
			d.Delete(key)
			return nil
		}
		return store.PopModes.Put(d, key, true)
	})
	if err == nil {
		commit.Then(func(error) { b.members.Notify(group) })
	}
	return commit, err
}

// PopMode returns what SetPopMode has stored.
func (b *Broker) PopMode(group, topic string) (on bool, err error) {
	on, _, err = store.PopModes.Get(b.store, store.PopModesOf(group).Text(topic))
	return on, err
}

// PopRetryDelays returns a group's settings, and how long its push consumers should
// wait before each retry. The last delay is for all further ones.
func (b *Broker) PopRetryDelays(group string) (config GroupConfig, delays []time.Duration) {
	config = b.groupConfig(group)
	for _, ms := range config.RetryDelays {
		delays = append(delays, time.Duration(ms)*time.Millisecond)
	}
	if delays == nil {
		delays = slices.Clone(b.config.DelayLevels)
	}
	for i := range delays {
		delays[i] = min(delays[i], dispatch.MaxInvisible)
	}
	return config, delays
}
