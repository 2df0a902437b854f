package client

import (
	"context"
	"slices"
	"sync"
)

// lanes keep the asynchronous sends of an ordering key in order. The protocol
// numbers nothing, so only one can be on its way: a second could overtake the
// first one's retry. A synchronous send only waits for those that came before
// it. Its caller keeps the order of what follows, by waiting.
type lanes struct {
	mu sync.Mutex
	// waiting has an entry while a send of the key is on its way, with those behind it.
	waiting map[laneKey][]*outgoing
	// outside has the sends that wait for room, and whether their lane has failed meanwhile.
	outside map[*outgoing]bool
}

type laneKey struct{ topic, key string }

func (o *outgoing) lane() laneKey { return laneKey{o.topic, o.message.OrderingKey} }

// enter reports whether it is o's turn at once.
func (l *lanes) enter(o *outgoing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind, busy := l.waiting[o.lane()]
	if busy {
		l.waiting[o.lane()] = append(behind, o)
	} else if o.callback != nil {
		l.waiting[o.lane()] = nil
	}
	return !busy
}

// watch is for a send that cannot enter yet. The room that it waits for may be that
// of a failed send of its key. stop reports whether there was one.
func (l *lanes) watch(o *outgoing) (stop func() (failed bool)) {
	if o.message.OrderingKey == "" {
		return func() bool { return false }
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outside[o] = false
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		defer delete(l.outside, o)
		return l.outside[o]
	}
}

// withdraw takes a waiting send out, unless its turn has come.
func (l *lanes) withdraw(o *outgoing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind := l.waiting[o.lane()]
	at := slices.Index(behind, o)
	if at >= 0 {
		l.waiting[o.lane()] = slices.Delete(behind, at, at+1)
	}
	return at >= 0
}

// leave ends o's turn, and starts the next send or fails all that wait. It queues
// callbacks under the lock, so whoever learns of a failure finds the lane clear.
func (l *lanes) leave(o *outgoing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, key, failed := o.client, o.lane(), o.err != nil
	if failed {
		for blocked, before := range l.outside {
			l.outside[blocked] = before || blocked.lane() == key
		}
	}
	c.pending.finished <- o
	behind := l.waiting[key]
	for i, next := range behind {
		if failed {
			next.err = ErrEarlierFailed
		}
		switch {
		case next.callback == nil:
			next.done <- struct{}{}
		case failed:
			c.pending.finished <- next
		default:
			l.waiting[key] = behind[i+1:]
			c.continueAsync(next)
			return
		}
	}
	delete(l.waiting, key)
}

// deliverInTurn is deliver for a synchronous send.
func (o *outgoing) deliverInTurn(ctx context.Context) {
	if o.message.OrderingKey != "" && !o.client.lanes.enter(o) {
		o.awaitTurn(ctx)
	}
	if o.err == nil {
		o.deliver(ctx)
	}
}

func (o *outgoing) awaitTurn(ctx context.Context) {
	ctx, cancel := o.client.bounded(ctx, o.start)
	defer cancel()
	select {
	case <-o.done:
	case <-ctx.Done():
		if o.client.lanes.withdraw(o) {
			o.err = context.Cause(ctx)
		} else {
			<-o.done
		}
	}
}
