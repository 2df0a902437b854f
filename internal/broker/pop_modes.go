package broker

import (
	"context"
	"fmt"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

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
