package grpcapi

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/share"
)

const maxLongCalls = 50_000

// longCalls are the receives and telemetry streams of all connections. One goroutine
// watches them all, since most receives are too short to pay for their own.
type longCalls struct {
	places share.Pool

	mu      sync.Mutex
	open    map[*longCall]bool
	stopped bool
}

type longCall struct {
	caller *auth.Caller
	needs  []auth.Need
	cancel context.CancelCauseFunc
}

// beginLong begins a call that may last. Its context also ends when the server stops, or
// when the caller no longer meets needs, and then has the reason as its cause.
func (c *call) beginLong(needs ...auth.Need) (ctx context.Context, end func(), err error) {
	all := &c.longCalls
	places := all.places.Of(c.tenant)
	if !places.Take(1) {
		return nil, nil, c.overLimit("grpc-streams",
			"this broker holds %d receives and telemetry streams, and no more for this account; close some clients", maxLongCalls)
	}
	own := &longCall{caller: c.caller, needs: needs}
	ctx, own.cancel = context.WithCancelCause(c.ctx)

	all.mu.Lock()
	if all.open == nil {
		all.open = map[*longCall]bool{}
	}
	if all.open[own] = true; all.stopped {
		own.cancel(broker.ErrUnavailable)
	}
	all.mu.Unlock()
	c.judge(own) // Its account may have changed since it was allowed.
	return ctx, func() {
		all.mu.Lock()
		delete(all.open, own)
		all.mu.Unlock()
		own.cancel(nil)
		places.Return(1)
	}, nil
}

func (s *server) judge(c *longCall) {
	if !s.Broker.Sees(c.caller, c.needs...) {
		c.cancel(s.Broker.Allow(c.caller, c.needs...))
	}
}

// watchLongCalls ends them all when ctx does.
func (s *server) watchLongCalls(ctx context.Context) {
	all := &s.longCalls
	s.Broker.WatchAccounts(ctx, func() {
		all.mu.Lock()
		open := slices.Collect(maps.Keys(all.open))
		all.mu.Unlock()
		for _, c := range open {
			s.judge(c)
		}
	})
	all.mu.Lock()
	defer all.mu.Unlock()
	all.stopped = true
	for c := range all.open {
		c.cancel(broker.ErrUnavailable)
	}
}
