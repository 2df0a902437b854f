package client

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// SendAsync starts a send and returns. It blocks while too many are pending (see
// [WithMaxPending]), and ctx bounds only that wait: a send that was taken has the
// send timeout, and [Client.Close] waits for it.
//
// If SendAsync returns nil, done is called once with what [Client.Send] would
// have returned, and m's slices and map must not change until then. Callbacks run
// one at a time, so they should be quick, and must not call SendAsync, Flush or Close. If
// done is nil, a failure is logged.
func (c *Client) SendAsync(ctx context.Context, m Message, done func(Receipt, error)) error {
	o := c.newOutgoing(m)
	if o.err = o.prepare(ctx); o.err == nil {
		o.err = c.pending.add(ctx, o)
	}
	if o.err != nil {
		defer o.release()
		_, err := o.result()
		return err
	}
	if o.callback = done; done == nil {
		o.callback = c.logFailure
	}
	if o.message.OrderingKey != "" && !c.lanes.enter(o) {
		return nil
	}
	if r := o.knownRoute(); r != nil {
		_, err := o.launch(context.Background(), r)
		if err == nil {
			return nil
		}
		o.err = err
	}
	c.continueAsync(o)
	return nil
}

// Flush waits until the asynchronous sends that were taken before it have had their callbacks.
func (c *Client) Flush(ctx context.Context) error {
	select {
	case <-c.pending.cut():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Client) logFailure(r Receipt, err error) {
	if err != nil {
		c.log.Warn("an asynchronous send failed", "id", r.ID, "error", err)
	}
}

// continueAsync gives a goroutine to a send that has to wait for something.
func (c *Client) continueAsync(o *outgoing) {
	c.running.Go(func() { // Close waits for pending sends before it waits for running.
		if o.attempts == 0 {
			o.start = time.Now() // Its time did not run while it waited for room or its turn.
		}
		o.deliver(context.Background())
		c.complete(o)
	})
}

// complete queues the callback.
func (c *Client) complete(o *outgoing) {
	if o.message.OrderingKey != "" {
		c.lanes.leave(o)
	} else {
		c.pending.finished <- o
	}
}

func (c *Client) runCallbacks() {
	for o := range c.pending.finished {
		o.callback(o.result())
		c.pending.remove(o)
		o.release()
	}
}

// pending bounds and counts the asynchronous sends.
type pending struct {
	// room is in bytes, and a send weighs at least its share of the message limit.
	room                 *semaphore.Weighted
	minWeight, maxWeight int
	finished             chan *outgoing // It has room for all.

	mu     sync.Mutex
	group  *flushGroup
	closed bool
}

// flushGroup is the sends between two flushes.
type flushGroup struct {
	open int // Its sends, and the group before it if that is unfinished.
	next *flushGroup
	done chan struct{}
}

func (p *pending) init(messages, bytes int) {
	p.minWeight = max(bytes/messages, 1)
	p.maxWeight = min(bytes, p.minWeight*messages)
	p.room, p.finished = semaphore.NewWeighted(int64(p.maxWeight)), make(chan *outgoing, messages)
	p.group = &flushGroup{done: make(chan struct{})}
}

func (p *pending) add(ctx context.Context, o *outgoing) error {
	o.weight = min(max(len(o.message.Body), p.minWeight), p.maxWeight)
	if !p.room.TryAcquire(int64(o.weight)) {
		if err := p.room.Acquire(ctx, int64(o.weight)); err != nil {
			return err
		}
		o.start = time.Now()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		p.room.Release(int64(o.weight))
		return ErrClosed
	}
	o.flush = p.group
	p.group.open++
	return nil
}

func (p *pending) remove(o *outgoing) {
	p.room.Release(int64(o.weight))
	p.mu.Lock()
	defer p.mu.Unlock()
	for g := o.flush; ; g = g.next {
		if g.open--; g.open > 0 || g.next == nil {
			return
		}
		close(g.done)
	}
}

// cut returns a channel that is closed when the sends so far have finished.
func (p *pending) cut() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.group
	g.next = &flushGroup{done: make(chan struct{})}
	if p.group = g.next; g.open == 0 {
		close(g.done)
	} else {
		p.group.open++
	}
	return g.done
}

func (p *pending) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	<-p.cut()
	close(p.finished)
}
