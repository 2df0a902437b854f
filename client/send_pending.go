package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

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
		if err := p.awaitRoom(ctx, o); err != nil {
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

func (p *pending) awaitRoom(ctx context.Context, o *outgoing) error {
	earlierFailed := o.client.lanes.watch(o)
	err := p.room.Acquire(ctx, int64(o.weight))
	switch failed := earlierFailed(); {
	case err != nil:
		return fmt.Errorf("too many sends are pending; wait longer, or see WithMaxPending: %w", context.Cause(ctx))
	case failed:
		p.room.Release(int64(o.weight))
		return ErrEarlierFailed
	}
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
