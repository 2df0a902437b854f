package dedup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/client"
)

// The reasons for which a message waits. None of them costs it a retry.
var (
	ErrStoreDown = errors.New("dedup: consumption is held up until the store answers")
	ErrTaken     = errors.New("dedup: another handler has claimed this message")
	// ErrLeaseLost is also the cause with which the handler's context ends.
	ErrLeaseLost = errors.New("dedup: the claim on this message could not be renewed")
)

// pause is how long a message waits before it is tried again.
const pause = time.Second

// Guard lets each message through to a handler once. It is safe for concurrent use.
type Guard struct {
	config Config
	// patience bounds a call to the store, so that a store that hangs is not taken for
	// a handler that has timed out.
	patience time.Duration

	mu     sync.Mutex
	outage error
	// unconfirmed were handled while the store was down. Nothing is claimed until they
	// are confirmed, so there are no more of them than handlers that ran at once.
	unconfirmed map[Key]struct{}
}

// Wrap returns a handler that calls handle unless the message has been handled. When
// handle fails or panics, the claim is released so that the retry gets through.
//
// While the store is down or another member has the message, it returns [client.Suspend].
// A poll consumer calls it through [HandleBatch].
func (g *Guard) Wrap(handle client.Handler) client.Handler {
	return func(ctx context.Context, m *client.Delivery) error {
		c := claim{guard: g, key: g.Key(m)}
		rand.Read(c.owner[:])
		if err := g.catchUp(ctx); err != nil {
			return err
		}
		switch verdict, err := c.await(ctx); {
		case err != nil:
			return err
		case verdict == Handled:
			g.config.OnRepeat(m)
			return nil
		case verdict != Granted:
			return client.Suspend(0, ErrTaken) // It has waited, and the rest of its queue need not.
		}
		if err := c.run(ctx, m, handle); err != nil {
			return err
		}
		return g.confirm(ctx, c.key)
	}
}

// Err returns [ErrStoreDown] with its cause if the last call to the store failed. It
// suits a health check.
func (g *Guard) Err() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.outage
}

// catchUp confirms what was handled during an outage.
func (g *Guard) catchUp(ctx context.Context) error {
	g.mu.Lock()
	owed := slices.Collect(maps.Keys(g.unconfirmed))
	g.mu.Unlock()
	for _, key := range owed {
		if err := g.confirm(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) confirm(ctx context.Context, key Key) error {
	err := g.Call(ctx, func(ctx context.Context) error { return g.config.Store.Confirm(ctx, key) })
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		g.unconfirmed[key] = struct{}{}
	} else {
		delete(g.unconfirmed, key)
	}
	return err
}

// Call makes one call to the store, for code that works with it directly. The context
// that it passes has a short deadline but outlives ctx, so that work which finishes
// during a shutdown is still recorded. A failure is logged, and comes back as an
// [ErrStoreDown] with which a handler suspends its queue.
func (g *Guard) Call(ctx context.Context, store func(context.Context) error) error {
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.patience)
	defer cancel()
	cause := store(limited)
	if cause == nil {
		if g.swapOutage(nil) != nil {
			g.config.Log.Info("the dedup store answers again", "scope", g.config.Scope)
		}
		return nil
	}
	outage := fmt.Errorf("%w: %w", ErrStoreDown, cause)
	// A call that its handler has cut short says nothing about the store.
	if cutShort := ctx.Err() != nil && errors.Is(cause, ctx.Err()); !cutShort && g.swapOutage(outage) == nil {
		g.config.Log.Error("the dedup store is down, so consumption is held up until it answers", "scope", g.config.Scope, "error", cause)
	}
	return client.Suspend(pause, outage)
}

func (g *Guard) swapOutage(now error) (before error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	before, g.outage = g.outage, now
	return before
}
