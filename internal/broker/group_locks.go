package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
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

// groupQueue names a queue as one group reads it.
type groupQueue struct {
	group string
	QueueName
}

func (n groupQueue) lockKey() state.Key {
	return store.Locks.Key().Text(n.group).Text(n.Topic).Number(uint64(n.Queue))
}

type lock struct {
	clientID string
	// started tells twins apart, unless it is 0, and logged is what the row says of it.
	started, logged int64
	conn            Client // That last renewed it, if this leader knows.
	renewed         time.Time
	wanted          bool // Another client has been refused it.
}

// heldLocks says which client may consume a queue in order. Owners are logged and
// renewals are not, so a new leader gives every lock a full life.
func (b *Broker) heldLocks(d *store.Draft) (map[groupQueue]*lock, error) {
	if b.locks == nil {
		stored, err := store.Locks.All(b.store)
		if err != nil {
			return nil, err
		}
		b.locks = make(map[groupQueue]*lock, len(stored))
		for _, l := range stored {
			b.locks[groupQueue{l.Group, QueueName{Topic: l.Topic, Queue: l.Queue}}] = &lock{clientID: l.Client, started: l.Started, logged: l.Started, renewed: time.Now()}
		}
		d.AtEpochEnd(func() { b.locks = nil })
	}
	return b.locks, nil
}

func (b *Broker) changeLocks(change func(d *store.Draft, held map[groupQueue]*lock) error) (*Commit, error) {
	return b.changeMembers(func(d *store.Draft) error {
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

// Locking is a client's request about locks.
type Locking struct {
	Client          Client
	Group, ClientID string
	Queues          []QueueName
	// MembersOf names the group whose members use these locks only to hand queues over.
	// Such a lock ends with its holder's membership.
	MembersOf string
}

// isHeldBy also learns who the holder is, as soon as that is known.
func (b *Broker) isHeldBy(l *lock, request *Locking, started int64) bool {
	if l.clientID != request.ClientID {
		return false
	}
	if l.started == 0 && started != 0 && l.conn != nil {
		l.started = b.members.Started(l.conn, request.Group)
	}
	return l.started == 0 || started == 0 || l.started == started
}

// sharesRetries lets one ordered member of each cohort read the retries, which have no order.
func (b *Broker) sharesRetries(now time.Time, request *Locking, l *lock, queue QueueName) bool {
	return group.IsRetryTopic(request.Group, queue.Topic) && b.members.Standings(now, request.Client, request.Group)(l.clientID, queue.Topic) == group.Beside
}

// Lock takes or renews a client's locks, and returns those that it now holds.
func (b *Broker) Lock(request Locking) (granted []QueueName, commit *Commit, err error) {
	if err := errors.Join(naming.CheckGroup(request.Group), naming.CheckClientID(request.ClientID)); err != nil {
		return nil, nil, err
	}
	commit, err = b.changeLocks(func(d *store.Draft, held map[groupQueue]*lock) error {
		var taken []QueueName
		now := time.Now()
		started, standing := b.members.Started(request.Client, request.Group), b.members.Standings(now, request.Client, request.MembersOf)
		for _, queue := range request.Queues {
			name := groupQueue{request.Group, queue}
			l := held[name]
			switch {
			case l != nil && b.isHeldBy(l, &request, started):
			case l != nil && (standing(l.clientID, queue.Topic) == group.Beside || b.sharesRetries(now, &request, l, queue)):
				granted = append(granted, queue)
				continue
			case l != nil && now.Sub(l.renewed) < lockLife && standing(l.clientID, queue.Topic) != group.Gone && !b.members.Contest(now, request.Client, l.conn, request.Group, queue):
				l.wanted = true
				continue
			case len(taken) == maxNewLocks || !b.isLockable(d, queue):
				continue
			case len(held) >= maxLocks:
				return fmt.Errorf("%w: a broker holds %d queue locks at most", ErrLimit, maxLocks)
			default:
				l = &lock{clientID: request.ClientID}
				taken = append(taken, queue)
			}
			if l.started = max(l.started, started); l != held[name] || l.started != l.logged {
				if err := store.Locks.Put(d, name.lockKey(), store.Lock{Group: name.group, Topic: queue.Topic, Queue: queue.Queue, Client: l.clientID, Started: l.started}); err != nil {
					return err
				}
				l.logged = l.started
			}
			l.conn, l.renewed, held[name] = request.Client, now, l
			granted = append(granted, queue)
		}
		b.members.Locked(now, request.Client, request.Group, request.ClientID, granted, taken)
		return nil
	})
	return granted, commit, err
}

func (b *Broker) isLockable(d *store.Draft, queue QueueName) bool {
	config, err := b.draftShape(queue.Topic, d.Topic(queue.Topic))
	return err == nil && checkQueue(queue.Topic, queue.Queue, config.ReadQueues) == nil
}

// Unlock frees those of the locks that the client holds.
func (b *Broker) Unlock(request Locking) (*Commit, error) {
	return b.freeLocks(func(held map[groupQueue]*lock, free func(groupQueue)) {
		started := b.members.Started(request.Client, request.Group)
		for _, queue := range request.Queues {
			if name := (groupQueue{request.Group, queue}); held[name] != nil && b.isHeldBy(held[name], &request, started) {
				free(name)
			}
		}
	})
}

func (b *Broker) expireLocks() error {
	_, err := b.freeLocks(func(held map[groupQueue]*lock, free func(groupQueue)) {
		now := time.Now()
		for name, l := range held {
			if now.Sub(l.renewed) >= lockLife {
				free(name)
			}
		}
	})
	return err
}

func (b *Broker) freeLocks(choose func(held map[groupQueue]*lock, free func(groupQueue))) (*Commit, error) {
	waiting := map[string]bool{}
	commit, err := b.changeLocks(func(d *store.Draft, held map[groupQueue]*lock) error {
		choose(held, func(name groupQueue) {
			if held[name].wanted {
				waiting[name.group] = true
			}
			delete(held, name)
			d.Delete(name.lockKey())
		})
		return nil
	})
	// A client that was refused would otherwise not ask again for 20 s.
	for group := range waiting {
		b.members.Notify(group)
	}
	return commit, err
}
