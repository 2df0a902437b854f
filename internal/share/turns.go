package share

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Turns are locks by key that are granted in the order of asking. Its zero value is ready.
type Turns[K comparable] struct {
	// Width is how many may have a key's turn at once, if more than one.
	Width int

	mu     sync.Mutex
	byKey  map[K]*turn
	askers atomic.Int64
}

type turn struct {
	taken  chan struct{}
	askers int
}

// Askers returns how many have a turn or wait for one.
func (all *Turns[K]) Askers() int64 { return all.askers.Load() }

// Take returns how to end the turn, or nil if ctx or the time is over first.
func (all *Turns[K]) Take(ctx context.Context, key K, over <-chan time.Time) (leave func()) {
	t := all.join(key)
	select {
	case t.taken <- struct{}{}:
		return func() {
			<-t.taken
			all.quit(key, t)
		}
	case <-over:
	case <-ctx.Done():
	}
	all.quit(key, t)
	return nil
}

func (all *Turns[K]) join(key K) *turn {
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.byKey[key]
	if t == nil {
		if all.byKey == nil {
			all.byKey = map[K]*turn{}
		}
		t = &turn{taken: make(chan struct{}, max(all.Width, 1))}
		all.byKey[key] = t
	}
	t.askers++
	all.askers.Add(1)
	return t
}

func (all *Turns[K]) quit(key K, t *turn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.askers.Add(-1)
	if t.askers--; t.askers == 0 {
		delete(all.byKey, key)
	}
}
