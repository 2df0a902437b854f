package broker

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/pop"
)

// maxReceives bounds those that are under way, each of which costs a goroutine.
const maxReceives = 100_000

// turnKey names what receives take turns at: looking at a topic or, with an
// audience, waiting for it.
type turnKey struct {
	group, topic string
	audience     pop.Audience
	classic      bool
}

// turns are locks by name that are granted in the order of asking.
type turns struct {
	mu      sync.Mutex
	byKey   map[turnKey]*turn
	waiting int
}

type turn struct {
	taken   chan struct{}
	waiting int
}

// take returns how to end the turn, or nil if ctx or the time is over first.
func (all *turns) take(ctx context.Context, key turnKey, over <-chan time.Time) (leave func(), err error) {
	t := all.join(key)
	if t == nil {
		return nil, fmt.Errorf("%w: %d receives are waiting already; use fewer consumers", ErrLimit, maxReceives)
	}
	select {
	case t.taken <- struct{}{}:
		return func() {
			<-t.taken
			all.quit(key, t)
		}, nil
	case <-over:
	case <-ctx.Done():
	}
	all.quit(key, t)
	return nil, nil
}

func (all *turns) join(key turnKey) *turn {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.waiting >= maxReceives && key.audience != pop.Anyone {
		return nil
	}
	t := all.byKey[key]
	if t == nil {
		if all.byKey == nil {
			all.byKey = map[turnKey]*turn{}
		}
		t = &turn{taken: make(chan struct{}, 1)}
		all.byKey[key] = t
	}
	t.waiting++
	all.waiting++
	return t
}

func (all *turns) quit(key turnKey, t *turn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.waiting--
	if t.waiting--; t.waiting == 0 {
		delete(all.byKey, key)
	}
}
