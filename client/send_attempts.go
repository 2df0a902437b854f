package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

// maxRefusals is how often a send is tried when brokers refuse it for a reason
// that waiting is unlikely to cure. Another broker or a fresh route may.
const maxRefusals = 3

// deliver makes attempts until one succeeds or it is time to give up, and leaves
// the outcome in o.err. It goes on from a first attempt that has failed elsewhere.
func (o *outgoing) deliver(ctx context.Context) {
	o.awaited = true
	// The usual send needs no timer.
	if o.attempts == 0 {
		if o.err = context.Cause(ctx); o.err != nil {
			return
		}
		if r := o.knownRoute(); r != nil {
			if o.err = o.attempt(ctx, r); o.err == nil {
				return
			}
		}
	}
	ctx, cancel := o.client.bounded(ctx, o.start)
	defer cancel()
	for refusals := 0; ; {
		last := o.err
		if last != nil {
			o.doubt = o.doubt || errors.Is(last, ErrInDoubt)
			if !isUnavailable(last) {
				refusals++
			}
			if !mayRetry(last) || refusals == maxRefusals || o.attempts == o.client.maxAttempts || o.oneWay && o.doubt {
				return
			}
			o.client.refreshSoon(o.topic)
			if ended := nap.For(ctx, o.pause(refusals)); ended != nil {
				o.err = fmt.Errorf("%w after %d attempts: %w", ended, o.attempts, last)
				return
			}
		}
		r, err := o.route(ctx, refusals > 0)
		if err == nil {
			err = o.attempt(ctx, r)
		} else {
			o.attempts++
		}
		if o.err = err; err == nil {
			return
		}
		if last != nil && ctx.Err() != nil && !mayRetry(err) {
			o.err = fmt.Errorf("%w; before that: %w", err, last)
		}
	}
}

func (o *outgoing) pause(refusals int) time.Duration {
	if refusals > 0 {
		return 0 // The wait for a fresh route is pause enough.
	}
	return callPauses.after(o.attempts)
}

func mayRetry(err error) bool {
	return isUnavailable(err) || hasCode(err, wire.SystemError) || errors.Is(err, ErrForbidden) || hasCode(err, wire.TopicNotExist)
}

func (o *outgoing) knownRoute() *route {
	r := o.client.routes.known(o.topic)
	if r != nil && r.template && o.message.OrderingKey != "" {
		return nil // The topic may have been made since, with other queues.
	}
	return r
}

func (o *outgoing) route(ctx context.Context, fresh bool) (*route, error) {
	known := o.knownRoute()
	if known != nil && !fresh {
		return known, nil
	}
	r, err := o.client.refresh(ctx, o.topic)
	if err != nil && known != nil && ctx.Err() == nil {
		return known, nil
	}
	return r, err
}

func (o *outgoing) attempt(ctx context.Context, r *route) error {
	opaque, err := o.launch(ctx, r)
	if err != nil {
		return err
	}
	select {
	case <-o.done:
	case <-ctx.Done():
		if _, taken := o.conn.take(opaque); taken {
			return inDoubt(context.Cause(ctx))
		}
		<-o.done
	}
	return o.err
}

// launch starts an attempt without blocking. If it succeeds, o belongs to the connection until finish.
func (o *outgoing) launch(ctx context.Context, r *route) (opaque int32, err error) {
	// A slow link or broker gets longer each time.
	if errors.Is(o.err, ErrInDoubt) && o.conn != nil && !o.conn.closed.Load() {
		o.timeouts++
	}
	deadline, _ := ctx.Deadline()
	wait := patience{stall: callTimeout << min(o.timeouts, 4), limit: time.Until(cmp.Or(deadline, o.start.Add(o.client.sendTimeout))), oneWay: o.oneWay}
	o.attempts++
	if err := o.choose(r); err != nil {
		return 0, err
	}
	b := r.brokers[o.queue.Broker]
	if b == nil && o.pinned {
		b = o.client.routes.broker(o.queue.Broker)
	}
	if b == nil {
		return 0, invalid("queue %+v: the selector must return one of those that it is given", o.queue)
	}
	conn, err := b.master.connect()
	if err != nil {
		return 0, err
	}
	if r.template {
		defer o.client.refreshSoon(o.topic)
	}
	o.conn = conn
	return conn.start(o, wait)
}

func (o *outgoing) choose(r *route) (err error) {
	if o.pinned {
		return nil
	}
	selector, queues := o.client.selector, r.write
	switch {
	case o.message.OrderingKey != "":
		selector, queues = o.client.orderedSelector, r.ordered
	case len(queues) == 0:
		queues = r.ordered // The last master's address is better than none.
	case len(r.brokers) > 1:
		queues = prefer(queues, func(name string) bool { return name != o.queue.Broker })
		queues = prefer(queues, func(name string) bool { return !r.brokers[name].master.isShunned() })
	}
	if len(queues) == 0 {
		return fmt.Errorf("%w: the topic has no writable queue", ErrForbidden)
	}
	o.queue, err = selector(&o.message, Route{queues, r.rooms})
	o.pinned = err == nil && o.message.OrderingKey != ""
	return err
}
