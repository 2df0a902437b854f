package client

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 500 * time.Millisecond
	// parallelCalls bounds the requests that one step has in flight.
	parallelCalls = 64
	logInterval   = 10 * time.Second
)

// ladder gives the growing pauses between attempts. Its zero value starts at the bottom.
type ladder struct{ last time.Duration }

func (l *ladder) next() time.Duration {
	l.last = min(max(2*l.last, firstPause), longestPause)
	return l.last
}

// persist calls try again while a broker is unavailable, for settleTime at most.
func (f *feed) persist(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	return f.client.persist(ctx, isUnavailable, try)
}

// eachAtOnce calls do for all items side by side, and returns the first error.
func eachAtOnce[T any](items []T, do func(T) error) error {
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for _, item := range items {
		calls.Go(func() error { return do(item) })
	}
	return calls.Wait()
}

// throttle lets each of a fixed set of log messages through once in logInterval.
type throttle struct {
	mu   sync.Mutex
	last map[string]time.Time
}

func (t *throttle) allows(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.last[text]) < logInterval {
		return false
	}
	if t.last == nil {
		t.last = map[string]time.Time{}
	}
	t.last[text] = time.Now()
	return true
}
