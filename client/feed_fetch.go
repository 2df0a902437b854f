package client

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxPullMessages = 1024
	pullHold        = 15 * time.Second
)

// pull is one request for messages.
type pull struct {
	offset          int64
	messages, bytes int
	seeks           int
}

type pulled struct {
	messages []message.Stored
	next     int64
	// reset says that the broker has moved the group, so what was fetched before is void.
	reset bool
}

// pullSize returns half of one queue's share of the buffer. It needs f.mu.
func (f *feed) pullSize() (messages, bytes int) {
	halves := 2 * max(len(f.cursors), 1)
	return max(f.bufferMessages/halves, 1), max(f.bufferBytes/halves, 1)
}

// hasRoom needs f.mu.
func (f *feed) hasRoom(c *cursor) bool {
	messages, bytes := f.pullSize()
	return len(c.waiting) <= messages && c.waitingBytes <= bytes && c.next < c.end
}

// follow is a cursor's goroutine.
func (f *feed) follow(c *cursor) {
	for failures := 0; ; {
		ctx, p, ok := f.nextPull(c)
		if !ok {
			break
		}
		began := time.Now()
		result, err := f.pull(ctx, c, p)
		if err != nil && ctx.Err() == nil {
			f.pullFailed(c, err)
		}
		// A broker that is about to stop answers at once with nothing.
		if err != nil || result.next == p.offset && time.Since(began) < feedPauses.first {
			failures++
			_ = nap.For(ctx, feedPauses.after(failures))
		} else {
			failures = 0
		}
		f.mu.Lock()
		c.cancelPull()
		if c.cancelPull = nil; err == nil && p.seeks == c.seeks && !c.stopped {
			f.accept(c, result)
		}
		f.mu.Unlock()
	}
	f.retire(c)
}

// nextPull waits for room in the buffer. It reports false once the cursor is stopped.
func (f *feed) nextPull(c *cursor) (ctx context.Context, p pull, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for !c.stopped && !f.hasRoom(c) {
		f.mu.Unlock()
		<-c.changed
		f.mu.Lock()
	}
	if c.stopped {
		return nil, p, false
	}
	p = pull{offset: c.next, seeks: c.seeks}
	p.messages, p.bytes = f.pullSize()
	ctx, c.cancelPull = context.WithCancel(f.ctx)
	return ctx, p, true
}

// pull states the subscription every time. Otherwise RocketMQ would filter by
// that of whichever member sent the last heartbeat.
func (f *feed) pull(ctx context.Context, c *cursor, p pull) (result pulled, err error) {
	reply, err := f.client.call(ctx, c.queue.Broker, request{code: wire.PullMessage, hold: pullHold, slaveOK: true, fields: func(e *wire.Encoder) {
		f.nameQueue(e, c.queue)
		e.Int("queueOffset", p.offset)
		e.Int("maxMsgNums", int64(min(p.messages, maxPullMessages)))
		e.Int("maxMsgBytes", int64(min(p.bytes, wire.MaxFrameSize)))
		e.Int("sysFlag", wire.PullMayWait|wire.PullHasSubscription)
		e.Int("commitOffset", 0)
		e.Int("suspendTimeoutMillis", pullHold.Milliseconds())
		e.Text("subscription", c.subscription.expression.Text)
		e.Text("expressionType", string(c.subscription.expression.Language))
		e.Int("subVersion", 0)
	}})
	if err != nil && !hasCode(err, wire.PullNotFound) && !hasCode(err, wire.PullRetryImmediately) && !hasCode(err, wire.PullOffsetMoved) {
		return result, err
	}
	return readPulled(reply, p.offset, c.subscription.tags)
}

func readPulled(reply *wire.Frame, asked int64, tags filter.Filter) (result pulled, err error) {
	args := reply.Args()
	result.next = args.Int64("nextBeginOffset")
	expired := asked < result.next && result.next == args.Int64("minOffset")
	result.reset = reply.Code == wire.PullOffsetMoved && !expired
	if err := args.Err(); err != nil || reply.Code != wire.Success {
		return result, err
	}
	result.messages = make([]message.Stored, 0, min(max(result.next-asked, 0), maxPullMessages))
	for rest := reply.Body; len(rest) > 0; {
		var m message.Stored
		if m, rest, err = message.Cut(rest); err != nil {
			return pulled{}, fmt.Errorf("the broker's reply to a pull: %w", err)
		}
		// RocketMQ compares only the hashes of tags.
		if tags == nil || tags.Match(m.Properties()) {
			result.messages = append(result.messages, m)
		}
	}
	return result, nil
}

// accept needs f.mu.
func (f *feed) accept(c *cursor, result pulled) {
	if result.reset {
		f.reset(c, result.next, f.commitInterval > 0)
		return
	}
	for _, m := range result.messages {
		if m.QueueOffset() < c.end {
			c.push(fetched{stored: m})
		}
	}
	c.next = result.next
	if f.offer(c); c.next >= c.end {
		f.offered.Broadcast()
	}
}

func (f *feed) pullFailed(c *cursor, err error) {
	f.warn("cannot fetch messages, and will keep trying", "queue", c.queue, "error", err)
	if f.role == reading && isLasting(err) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.refusal = fmt.Errorf("read topic %s: %w", c.queue.Topic, err)
		f.offered.Broadcast()
	}
}
