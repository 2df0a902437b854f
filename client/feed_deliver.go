package client

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// readyList is a first-in, first-out list of cursors, so that queues take turns.
type readyList struct{ head, tail *cursor }

func (l *readyList) push(c *cursor) {
	if c.listed = true; l.head == nil {
		l.head = c
	} else {
		l.tail.nextReady = c
	}
	l.tail = c
}

func (l *readyList) pop() *cursor {
	c := l.head
	if c != nil {
		l.head, c.nextReady, c.listed = c.nextReady, nil, false
	}
	return c
}

// isReady needs f.mu.
func (f *feed) isReady(c *cursor) bool {
	return !c.stopped && len(c.waiting) > 0 && c.suspension == nil && (!f.ordered || len(c.running) == 0)
}

// list gives a turn to a cursor that has something to hand out, unless it has one. It needs f.mu.
func (f *feed) list(c *cursor) (added bool) {
	if added = !c.listed && f.isReady(c); added {
		f.ready.push(c)
	}
	return added
}

// offer is list, and wakes a taker.
func (f *feed) offer(c *cursor) {
	if f.list(c) {
		f.offered.Signal()
	}
}

// nextReady returns the cursor whose turn it is, or nil. The caller holds f.mu,
// takes messages and then calls tookFrom.
func (f *feed) nextReady() *cursor {
	for {
		// A cursor whose lock has lapsed is offered again when that is renewed.
		if c := f.ready.pop(); c == nil || f.isReady(c) && (!f.ordered || !c.hasLapsed()) {
			return c
		}
	}
}

func (f *feed) tookFrom(c *cursor) {
	if c.cancelPull == nil && f.hasRoom(c) {
		c.wake()
	}
	f.offer(c)
}

// wakeTakers has all that wait for messages look again.
func (f *feed) wakeTakers() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.offered.Broadcast()
}

// decode turns a fetched message into the application's.
func (f *feed) decode(c *cursor, m fetched) (*Delivery, error) {
	d := f.client.decode(m.stored, c.queue)
	if d.Retries += m.failures; d.Err != nil {
		return nil, fmt.Errorf("%w at offset %d of %v: %w", ErrUnreadable, d.Offset, c.queue, d.Err)
	}
	return d, nil
}

// handedOut calls the hooks for a message that has no handler.
func (f *feed) handedOut(ctx context.Context, d *Delivery) {
	if hooks := f.client.hooks; len(hooks) > 0 {
		event := ConsumeEvent{Group: f.group, Delivery: d, Start: time.Now()}
		hooks.afterConsume(hooks.beforeConsume(ctx, f.group, d), event)
	}
}

func (f *feed) finish(t *task) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t.cursor.finish(t)
	f.offer(t.cursor)
}

// detach moves a worker's unfinished message to a task of its own, which has no handler to cancel.
func (f *feed) detach(t *task) *task {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, own := t.cursor, *t
	own.cancel = nil
	c.running[slices.Index(c.running, t)] = &own
	return &own
}

// putBack returns the message to its queue, which then rests for a pause.
func (f *feed) putBack(t *task, pause time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pause = max(pause, time.Millisecond)
	c, until := t.cursor, time.Now().Add(pause)
	if c.putBack(t); c.stopped || !until.After(c.suspendedUntil) {
		return
	}
	if c.suspension != nil {
		c.suspension.Stop()
	}
	c.suspendedUntil, c.suspension = until, time.AfterFunc(pause, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if c.suspendedUntil.Equal(until) { // Or a longer pause came as this one ended.
			c.suspension = nil
			f.offer(c)
		}
	})
}
