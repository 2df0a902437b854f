package dedup

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/nap"
)

// A lease lasts five beats and is renewed at each. Its holder gives up after four
// without a renewal, which leaves the handler one to stop before another may start.
const beatsPerLease = 5

func (g *Guard) beat() time.Duration { return g.config.Lease / beatsPerLease }

// claim is one attempt to handle a message.
type claim struct {
	guard *Guard
	key   Key
	owner Owner
	// asked is when the last question was sent. The store may have started the lease right then.
	asked time.Time
}

func (c *claim) ask(ctx context.Context) (verdict Verdict, err error) {
	c.asked = time.Now()
	err = c.guard.Call(ctx, func(ctx context.Context) (err error) {
		verdict, err = c.guard.config.Store.Claim(ctx, c.key, c.owner, c.guard.config.Lease)
		return err
	})
	return verdict, err
}

// await asks again for a while if the message is taken. A repeat often lies right behind
// its original, whose handler is about to finish.
func (c *claim) await(ctx context.Context) (Verdict, error) {
	deadline := time.Now().Add(min(pause, c.guard.patience/2))
	for wait := time.Millisecond; ; wait *= 2 {
		verdict, err := c.ask(ctx)
		if err != nil || verdict != Taken || !time.Now().Before(deadline) || nap.For(ctx, min(wait, time.Until(deadline))) != nil {
			return verdict, err
		}
	}
}

func (c *claim) trustedFor() time.Duration {
	return time.Until(c.asked.Add(c.guard.config.Lease - c.guard.beat()))
}

// run calls handle under a claim that was granted, and releases it unless handle succeeds.
func (c *claim) run(ctx context.Context, m *client.Delivery, handle client.Handler) error {
	succeeded := false
	defer func() {
		if !succeeded {
			// If this fails, the lease runs out by itself.
			_ = c.guard.Call(ctx, func(ctx context.Context) error { return c.guard.config.Store.Release(ctx, c.key, c.owner) })
		}
	}()
	if c.trustedFor() <= 0 {
		return client.Suspend(pause, ErrLeaseLost)
	}
	leased, stop := c.keep(ctx)
	defer stop()
	err := handle(leased, m)
	if succeeded = err == nil; !succeeded && errors.Is(context.Cause(leased), ErrLeaseLost) {
		return client.Suspend(pause, errors.Join(ErrLeaseLost, err))
	}
	return err
}

// keep renews the claim until stop, even if ctx ends: a handler that has timed out may
// still be at work. The context that it returns also ends when the claim is lost.
func (c *claim) keep(ctx context.Context) (leased context.Context, stop func()) {
	leased, cancel := context.WithCancelCause(ctx)
	expiry := time.AfterFunc(c.trustedFor(), func() { cancel(ErrLeaseLost) })
	stopped := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		beats := time.NewTicker(c.guard.beat())
		defer beats.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-beats.C:
			}
			if verdict, err := c.ask(ctx); err == nil && verdict == Granted {
				expiry.Reset(c.trustedFor())
			} else if err == nil {
				cancel(ErrLeaseLost)
				return
			}
		}
	})
	return leased, func() {
		close(stopped)
		renewing.Wait()
		expiry.Stop()
		cancel(nil)
	}
}
