package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// divideInterval covers lost notices, and renews the locks.
const divideInterval = 10 * time.Second

// division is the state of the goroutine that divides the queues.
type division struct {
	// original has the queues that existed at the start. All of a later one is new.
	original map[Queue]bool
	// claimed has the locks that were asked for and not freed, and when last.
	claimed map[Queue]time.Time
	err     error // Of the last round.
	absences
}

func (f *feed) keepDividing() {
	defer close(f.divided)
	for failures := 0; ; {
		settled, err := f.divide(f.ctx)
		if f.ctx.Err() != nil {
			return
		}
		if f.division.err = err; err != nil {
			f.warn("cannot take or give up some queues, and will keep trying", "error", err)
		}
		f.mu.Lock()
		over := f.closing && len(f.cursors) == 0 && len(f.division.claimed) == 0
		f.mu.Unlock()
		if over {
			return
		}
		pause := divideInterval
		if !settled {
			failures++
			pause = feedPauses.after(failures)
		}
		select {
		case <-f.redivide:
			failures = 0
		case <-time.After(pause):
		case <-f.ctx.Done():
			return
		}
	}
}

// divide is one round. It reports whether the feed now has just the queues that it should.
func (f *feed) divide(ctx context.Context) (settled bool, err error) {
	wanted, settled, shareErr := f.share(ctx)
	f.mu.Lock()
	for q, c := range f.cursors {
		if wanted[q] == nil && !c.stopped {
			c.stop()
		}
	}
	f.mu.Unlock()

	releaseErr := f.release(ctx, wanted)
	free, lockErr := f.lock(ctx, wanted)
	openErr := f.open(ctx, free, wanted)

	f.mu.Lock()
	defer f.mu.Unlock()
	err = errors.Join(shareErr, releaseErr, lockErr, openErr)
	return settled && err == nil && len(f.activeCursors()) == len(wanted), err
}

// share returns the queues that are this feed's. Where it cannot find out, it keeps what it has.
func (f *feed) share(ctx context.Context) (wanted map[Queue]*subscription, sure bool, err error) {
	wanted, sure = map[Queue]*subscription{}, true
	f.mu.Lock()
	closing, active := f.closing, f.activeCursors()
	f.mu.Unlock()
	if closing {
		return wanted, true, nil
	}
	lists := map[string]memberList{}
	for _, s := range f.topics {
		queues, known, shareErr := f.shareOf(ctx, s, lists)
		if !known {
			sure, err = false, cmp.Or(err, shareErr)
			for _, c := range active {
				if c.subscription == s {
					queues = append(queues, c.queue)
				}
			}
		}
		for _, q := range queues {
			wanted[q] = s
		}
	}
	return wanted, sure, err
}

func (f *feed) shareOf(ctx context.Context, s *subscription, lists map[string]memberList) (mine []Queue, known bool, err error) {
	if f.stopAtEnd {
		// Even a queue that has left the route, or the end would come early and in silence.
		elsewhere := func(q Queue) bool { return f.client.qualify(q.Topic) != s.wireTopic }
		return slices.DeleteFunc(slices.Collect(maps.Keys(f.division.original)), elsewhere), true, nil
	}
	queues, err := f.queuesOf(ctx, s)
	switch {
	case err != nil && s.retries:
		return nil, false, nil // RocketMQ routes it a moment after the first heartbeat.
	case err != nil:
		return nil, false, err
	case f.role != sharing || len(queues) == 0:
		return queues, true, nil
	}
	for _, broker := range brokersOf(queues) {
		list, asked := lists[broker]
		if !asked {
			list = f.listMembers(ctx, broker)
			lists[broker] = list
		}
		if rank := slices.Index(list.ids, f.client.id); rank >= 0 {
			return evenShare(queues, rank, len(list.ids)), true, nil
		}
		err = cmp.Or(err, list.err)
	}
	return nil, false, err
}

// evenShare is the rule of stock clients: runs of the sorted queues go to the
// sorted members, and the first members get one more.
func evenShare(queues []Queue, rank, members int) []Queue {
	size, extra := len(queues)/members, len(queues)%members
	return queues[rank*size+min(rank, extra) : (rank+1)*size+min(rank+1, extra)]
}

// release commits the retired cursors, and only then frees their queues.
func (f *feed) release(ctx context.Context, wanted map[Queue]*subscription) (err error) {
	err = f.commit(ctx, func(c *cursor) bool { return !c.retiredAt.IsZero() })
	var unlock []Queue
	f.mu.Lock()
	for q, c := range f.cursors {
		if c.retiredAt.IsZero() || c.needsCommit() && time.Since(c.retiredAt) < lockTrust {
			continue
		}
		delete(f.cursors, q)
		if f.ordered && len(c.running) > 0 {
			delete(f.division.claimed, q) // Its lock is left to expire.
		}
	}
	for q := range f.division.claimed {
		if f.cursors[q] == nil && wanted[q] == nil {
			unlock = append(unlock, q)
		}
	}
	f.mu.Unlock()
	return errors.Join(err, f.unlock(ctx, unlock))
}

// open starts to fetch queues. free says when each was locked.
func (f *feed) open(ctx context.Context, free map[Queue]time.Time, wanted map[Queue]*subscription) error {
	var cursors []*cursor
	for _, q := range slices.SortedFunc(maps.Keys(free), compareQueues) {
		cursors = append(cursors, &cursor{
			queue: q, subscription: wanted[q], lockedAt: free[q],
			next: noOffset, end: math.MaxInt64, changed: make(chan struct{}, 1),
		})
	}
	err := eachAtOnce(cursors, func(c *cursor) error {
		if err := f.place(ctx, c); err != nil {
			return fmt.Errorf("find where to start in %v: %w", c.queue, err)
		}
		return nil
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range cursors {
		if c.next == noOffset || f.closing {
			continue
		}
		f.cursors[c.queue] = c
		f.fetchers.Go(func() { f.follow(c) })
		if c.needsCommit() {
			nap.Wake(f.commitNow)
		}
	}
	return err
}
