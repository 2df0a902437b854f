package client

import (
	"context"
	"slices"
	"sync"
)

// lanes keep the sends of an ordering key in order. The protocol numbers nothing,
// so only one can be on its way: a second could overtake the first one's retry.
type lanes struct {
	mu sync.Mutex
	// waiting has an entry while a send of the key is on its way, with those behind it.
	waiting map[laneKey][]*outgoing
}

type laneKey struct{ topic, key string }

func (o *outgoing) lane() laneKey { return laneKey{o.topic, o.message.OrderingKey} }

// enter reports whether it is o's turn at once.
func (l *lanes) enter(o *outgoing) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind, busy := l.waiting[o.lane()]
	if busy {
		behind = append(behind, o)
	} else if l.waiting == nil {
		l.waiting = map[laneKey][]*outgoing{}
	}
	l.waiting[o.lane()] = behind
	return !busy
}

// withdraw takes a waiting send out, with all that would overtake it. It returns
// nothing if o's turn has come.
func (l *lanes) withdraw(o *outgoing) []*outgoing {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind := l.waiting[o.lane()]
	at := slices.Index(behind, o)
	if at < 0 {
		return nil
	}
	l.waiting[o.lane()] = behind[:at:at]
	return behind[at:]
}

// leave ends a turn. It starts the next send, or fails all that wait.
func (l *lanes) leave(key laneKey, failed bool) {
	l.mu.Lock()
	behind := l.waiting[key]
	if failed || len(behind) == 0 {
		delete(l.waiting, key)
	} else {
		l.waiting[key] = behind[1:]
	}
	l.mu.Unlock()
	if failed {
		failAll(behind)
	} else if len(behind) > 0 {
		behind[0].takeTurn()
	}
}

func failAll(waiting []*outgoing) {
	for _, o := range waiting {
		if o.err = ErrEarlierFailed; o.callback == nil {
			o.done <- struct{}{}
		} else {
			o.client.pending.finished <- o
		}
	}
}

func (o *outgoing) takeTurn() {
	if o.callback == nil {
		o.done <- struct{}{}
	} else {
		o.client.continueAsync(o)
	}
}

// deliverInTurn is deliver, after the earlier sends of the ordering key.
func (o *outgoing) deliverInTurn(ctx context.Context) {
	if o.message.OrderingKey == "" {
		o.deliver(ctx)
		return
	}
	l := &o.client.lanes
	if !l.enter(o) && !o.awaitTurn(ctx) {
		return
	}
	o.deliver(ctx)
	l.leave(o.lane(), o.err != nil)
}

func (o *outgoing) awaitTurn(ctx context.Context) bool {
	ctx, cancel := o.client.bounded(ctx, o.start)
	defer cancel()
	select {
	case <-o.done:
	case <-ctx.Done():
		if withdrawn := o.client.lanes.withdraw(o); withdrawn != nil {
			failAll(withdrawn[1:])
			o.err = context.Cause(ctx)
		} else {
			<-o.done
		}
	}
	return o.err == nil
}
