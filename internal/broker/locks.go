package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// lockLife is twice as long as a client trusts a lock. Clients renew every 20 s.
	lockLife = 60 * time.Second
	maxLocks = 250_000
	// maxNewLocks bounds what one request writes. Clients ask again for the rest.
	maxNewLocks = 4096
)

// QueueName names a queue on this broker.
type QueueName struct {
	Topic string
	Queue int32
}

type lockName struct {
	group string
	QueueName
}

func (n lockName) key() state.Key {
	return store.Locks.Key().Text(n.group).Text(n.Topic).Number(uint64(n.Queue))
}

type lock struct {
	client  string
	renewed time.Time
	wanted  bool // Another client has been refused it.
}

// locks says which client may consume a queue in order. Owners are logged and
// renewals are not, so a new leader gives every lock a full life. The draft's
// lock guards it.
type locks struct {
	epoch uint64
	held  map[lockName]*lock
}

func (b *Broker) heldLocks(d *store.Draft) (map[lockName]*lock, error) {
	if b.locks.epoch != d.Epoch() {
		stored, err := store.Locks.All(b.store)
		if err != nil {
			return nil, err
		}
		b.locks = locks{d.Epoch(), make(map[lockName]*lock, len(stored))}
		for _, l := range stored {
			b.locks.held[lockName{l.Group, QueueName{l.Topic, l.Queue}}] = &lock{client: l.Client, renewed: time.Now()}
		}
	}
	return b.locks.held, nil
}

func (b *Broker) changeLocks(change func(d *store.Draft, held map[lockName]*lock) error) (*Commit, error) {
	return b.store.Change(func(d *store.Draft) error {
		held, err := b.heldLocks(d)
		if err != nil {
			return err
		}
		return change(d, held)
	})
}

// holdsLocks tells an orderly group from a concurrent one.
func (b *Broker) holdsLocks(d *store.Draft, group string) (bool, error) {
	held, err := b.heldLocks(d)
	for name := range held {
		if name.group == group {
			return true, nil
		}
	}
	return false, err
}

// Lock takes or renews a client's locks, and returns those that it now holds.
func (b *Broker) Lock(group, clientID string, queues []QueueName) (granted []QueueName, commit *Commit, err error) {
	if err := errors.Join(checkGroupName(group), checkClientID(clientID)); err != nil {
		return nil, nil, err
	}
	commit, err = b.changeLocks(func(d *store.Draft, held map[lockName]*lock) error {
		now, taken := time.Now(), 0
		for _, queue := range queues {
			name := lockName{group, queue}
			switch l := held[name]; {
			case l != nil && l.client == clientID:
				l.renewed = now
			case l != nil && now.Sub(l.renewed) < lockLife:
				l.wanted = true
				continue
			case taken == maxNewLocks || !b.isLockable(d, queue):
				continue
			case len(held) >= maxLocks:
				return fmt.Errorf("%w: a broker holds %d queue locks at most", ErrLimit, maxLocks)
			default:
				if err := store.Locks.Put(d, name.key(), store.Lock{Group: group, Topic: queue.Topic, Queue: queue.Queue, Client: clientID}); err != nil {
					return err
				}
				held[name] = &lock{client: clientID, renewed: now}
				taken++
			}
			granted = append(granted, queue)
		}
		return nil
	})
	return granted, commit, err
}

func (b *Broker) isLockable(d *store.Draft, queue QueueName) bool {
	config, err := b.draftShape(queue.Topic, d.Topic(queue.Topic))
	return err == nil && checkQueue(queue.Topic, queue.Queue, config.ReadQueues) == nil
}

// Unlock frees those of the locks that the client holds.
func (b *Broker) Unlock(group, clientID string, queues []QueueName) (*Commit, error) {
	return b.freeLocks(func(held map[lockName]*lock, free func(lockName)) {
		for _, queue := range queues {
			if name := (lockName{group, queue}); held[name] != nil && held[name].client == clientID {
				free(name)
			}
		}
	})
}

func (b *Broker) expireLocks() error {
	_, err := b.freeLocks(func(held map[lockName]*lock, free func(lockName)) {
		now := time.Now()
		for name, l := range held {
			if now.Sub(l.renewed) >= lockLife {
				free(name)
			}
		}
	})
	return err
}

func (b *Broker) freeLocks(choose func(held map[lockName]*lock, free func(lockName))) (*Commit, error) {
	waiting := map[string]bool{}
	commit, err := b.changeLocks(func(d *store.Draft, held map[lockName]*lock) error {
		choose(held, func(name lockName) {
			if held[name].wanted {
				waiting[name.group] = true
			}
			delete(held, name)
			d.Delete(name.key())
		})
		return nil
	})
	// A client that was refused would otherwise not ask again for 20 s.
	for group := range waiting {
		b.members.Notify(group)
	}
	return commit, err
}
