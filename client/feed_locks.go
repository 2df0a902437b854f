package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// A queue's lock is the token of its hand-over: the old owner frees it after its
// last commit, and the new one reads the offset only once it has it.
//
// A member that crashes frees nothing, and brokers keep a lock for lockLife. An
// ordered consumer waits that out, as its holder may only be cut off and still at
// work. Others risk just repeats, so they go on once the holder has been gone for
// absenceLimit.
const (
	lockLife     = 60 * time.Second
	lockTrust    = lockLife / 2
	absenceLimit = 2 * time.Second
)

type lockRequest struct {
	Group    string      `json:"consumerGroup"`
	ClientID string      `json:"clientId"`
	Queues   []wireQueue `json:"mqSet"`
	// MembersOf lets Apogee pass on the lock of a client that has left this group.
	MembersOf string `json:"membersOf,omitempty"`
}

// lockGroup returns the name under which the group takes locks. Brokers take a
// group that holds locks for an ordered one, and retry its messages differently.
func (f *feed) lockGroup() string {
	if f.ordered {
		return f.wireGroup
	}
	return wire.HandOverGroup(f.wireGroup)
}

func (f *feed) askLocks(ctx context.Context, code wire.Code, holder string, queues []Queue) (*wire.Frame, error) {
	locks := lockRequest{Group: f.lockGroup(), ClientID: holder}
	if !f.ordered {
		locks.MembersOf = f.wireGroup
	}
	for _, q := range queues {
		locks.Queues = append(locks.Queues, f.wireQueue(q))
	}
	body, err := json.Marshal(locks)
	if err != nil {
		return nil, err
	}
	return f.client.call(ctx, queues[0].Broker, request{code: code, body: body})
}

// lock renews the cursors' locks, and returns the other wanted queues that may be opened.
func (f *feed) lock(ctx context.Context, wanted map[Queue]*subscription) (free map[Queue]time.Time, err error) {
	free = map[Queue]time.Time{}
	f.mu.Lock()
	held := maps.Clone(f.cursors)
	f.mu.Unlock()
	queues := slices.Collect(maps.Keys(held))
	for q := range wanted {
		if held[q] == nil {
			queues = append(queues, q)
			free[q] = time.Time{}
		}
	}
	if f.role != sharing {
		return free, nil
	}
	// A slave grants no locks. Without them an unordered group risks only repeats.
	unlocked := map[Queue]bool{}
	queues = slices.DeleteFunc(queues, func(q Queue) bool {
		unlocked[q] = !f.ordered && f.client.routes.broker(q.Broker).standsIn()
		return unlocked[q]
	})
	asked := time.Now()
	for _, q := range queues {
		f.division.claimed[q] = asked
	}
	granted := map[Queue]bool{} // Absent where the broker did not answer.
	err = eachAtOnce(slices.Collect(maps.Values(byBroker(queues))), func(queues []Queue) error {
		answers, err := f.lockAtBroker(ctx, queues)
		f.mu.Lock()
		defer f.mu.Unlock()
		maps.Copy(granted, answers)
		return err
	})
	// The only member of a group cannot name a holder that crashed before it came.
	needless := !f.ordered && f.division.alone(time.Now())
	for q := range free {
		if ok, answered := granted[q]; ok {
			free[q] = asked
		} else if (!answered || !needless) && !unlocked[q] {
			delete(free, q)
		}
	}
	return free, errors.Join(err, eachAtOnce(slices.Collect(maps.Values(held)), func(c *cursor) error {
		if ok, answered := granted[c.queue]; answered {
			return f.renewed(ctx, c, ok, asked)
		}
		if unlocked[c.queue] {
			f.mu.Lock()
			defer f.mu.Unlock()
			c.lockedAt = time.Time{}
			f.offer(c)
		}
		return nil
	}))
}

// lockAtBroker says for each of one broker's queues whether this member now holds it.
func (f *feed) lockAtBroker(ctx context.Context, queues []Queue) (map[Queue]bool, error) {
	reply, err := f.askLocks(ctx, wire.LockQueues, f.client.id, queues)
	if err != nil {
		return nil, err
	}
	var body struct {
		Held []wireQueue `json:"lockOKMQSet"`
	}
	if err := json.Unmarshal(reply.Body, &body); err != nil {
		return nil, fmt.Errorf("the broker's list of locks: %w", err)
	}
	held, granted := map[wireQueue]bool{}, map[Queue]bool{}
	for _, q := range body.Held {
		held[q] = true
	}
	var refused []Queue
	for _, q := range queues {
		if granted[q] = held[f.wireQueue(q)]; !granted[q] {
			refused = append(refused, q)
		}
	}
	if len(refused) == 0 || f.ordered {
		return granted, nil
	}
	return granted, f.unlockForDeparted(ctx, refused)
}

// unlockForDeparted frees what members that have crashed may still hold.
func (f *feed) unlockForDeparted(ctx context.Context, queues []Queue) error {
	for _, id := range f.division.gone(time.Now()) {
		if _, err := f.askLocks(ctx, wire.UnlockQueues, id, queues); err != nil {
			return err
		}
	}
	return nil
}

// hasLapsed reports whether the cursor had a lock that may be another's by now.
func (c *cursor) hasLapsed() bool {
	return !c.lockedAt.IsZero() && time.Since(c.lockedAt) >= lockTrust
}

// renewed takes the broker's answer about the lock of an open queue.
func (f *feed) renewed(ctx context.Context, c *cursor, granted bool, asked time.Time) error {
	// Only this goroutine changes lockedAt.
	kept := granted || c.lockedAt.IsZero()
	if granted && c.hasLapsed() {
		var err error
		if kept, err = f.isUntouched(ctx, c); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !kept && !c.lost {
		f.warn("another member took a queue while this one was out of touch; some messages may be handled twice", "queue", c.queue)
		c.lost = true
		c.stop()
	}
	if granted {
		c.lockedAt = asked
		f.offer(c)
	}
	return nil
}

func (f *feed) unlock(ctx context.Context, queues []Queue) error {
	return eachAtOnce(slices.Collect(maps.Values(byBroker(queues))), func(queues []Queue) error {
		_, err := f.askLocks(ctx, wire.UnlockQueues, f.client.id, queues)
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, q := range queues {
			if err == nil || time.Since(f.division.claimed[q]) >= lockLife {
				delete(f.division.claimed, q)
			}
		}
		return err
	})
}
