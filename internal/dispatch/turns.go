package dispatch

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/share"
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

type turns struct{ share.Turns[turnKey] }

// take returns how to end the turn, or nil if ctx or the time is over first.
func (all *turns) take(ctx context.Context, key turnKey, over <-chan time.Time) (leave func(), err error) {
	if key.audience != pop.Anyone && all.Askers() >= maxReceives {
		return nil, fmt.Errorf("%w: %d receives are waiting already; use fewer consumers", refusal.ErrLimit, maxReceives)
	}
	return all.Take(ctx, key, over), nil
}
