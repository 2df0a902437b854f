package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/nap"
)

// noOffset stands for an offset that is not known.
const noOffset = -1

// cursor is a feed's place in one queue, from when it gets the queue until it
// gives it up. The feed's mutex guards all that changes.
//
// Messages go from the broker to waiting, and from there to running, always
// lowest offset first. So when nothing runs, the finished ones are exactly those
// before position, and a commit of that repeats nothing.
type cursor struct {
	queue        Queue
	subscription *subscription
	end          int64 // Where fetching stops.

	next         int64 // The offset to fetch.
	waiting      []fetched
	waitingBytes int
	running      []*task
	seeks        int // What was fetched or handed out before the last one no longer counts.

	marked    int64 // The offset to commit.
	committed int64
	lockedAt  time.Time // When the last granted lock was asked for. Zero without a lock.

	suspension     *time.Timer // While it is set, nothing is handed out.
	suspendedUntil time.Time
	listed         bool
	nextReady      *cursor

	changed    chan struct{} // Wakes the cursor's goroutine.
	cancelPull context.CancelFunc
	stopped    bool      // Nothing more is fetched or handed out.
	lost       bool      // Another member may have the queue, so nothing more is committed.
	retiredAt  time.Time // When only the last commit was left to do.
}

// fetched is a message that has not been decoded yet.
type fetched struct {
	stored   message.Stored
	failures int // Those that were retried here and not through the broker.
}

// task is something handed out and not finished: a handler's message, or the
// first of those that a poll took from one queue.
type task struct {
	fetched
	cursor *cursor
	seeks  int
	cancel context.CancelCauseFunc // Of the handler's context, if there is one.
}

// about returns the attributes of a log line about the task.
func (t *task) about(name string, value any) []any {
	return []any{"queue", t.cursor.queue, "offset", t.stored.QueueOffset(), name, value}
}

// position returns the offset of the next message to hand out.
func (c *cursor) position() int64 {
	if len(c.waiting) > 0 {
		return c.waiting[0].stored.QueueOffset()
	}
	return c.next
}

// done returns the offset before which every message is finished.
func (c *cursor) done() int64 {
	offset := c.position()
	for _, t := range c.running {
		if t.seeks == c.seeks {
			offset = min(offset, t.stored.QueueOffset())
		}
	}
	return offset
}

// begin makes the first waiting message a task, without removing it.
func (c *cursor) begin(t *task) {
	t.fetched, t.cursor, t.seeks = c.waiting[0], c, c.seeks
	c.running = append(c.running, t)
}

func (c *cursor) finish(t *task) {
	if at := slices.Index(c.running, t); at >= 0 {
		c.running = slices.Delete(c.running, at, at+1)
	}
	if c.stopped {
		c.wake()
	}
}

func (c *cursor) push(m fetched) {
	c.waiting = append(c.waiting, m)
	c.waitingBytes += len(m.stored)
}

func (c *cursor) pop() {
	c.waitingBytes -= len(c.waiting[0].stored)
	c.waiting[0] = fetched{}
	c.waiting = c.waiting[1:]
}

// putBack ends a task whose message is to be handed out again.
func (c *cursor) putBack(t *task) {
	if c.finish(t); t.seeks != c.seeks {
		return
	}
	at, _ := slices.BinarySearchFunc(c.waiting, t.stored.QueueOffset(), func(m fetched, offset int64) int {
		return cmp.Compare(m.stored.QueueOffset(), offset)
	})
	c.waiting = slices.Insert(c.waiting, at, t.fetched)
	c.waitingBytes += len(t.stored)
}

func (c *cursor) seek(offset int64) {
	c.next, c.waiting, c.waitingBytes = offset, nil, 0
	c.seeks++
	c.redirect()
}

func (c *cursor) stop() {
	c.stopped = true
	c.redirect()
}

// redirect has the cursor's goroutine drop its pull and look again.
func (c *cursor) redirect() {
	if c.cancelPull != nil {
		c.cancelPull()
	}
	c.wake()
}

func (c *cursor) wake() { nap.Wake(c.changed) }
