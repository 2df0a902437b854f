package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// backoff is the pauses between attempts, which double up to the longest.
type backoff struct{ first, longest time.Duration }

var (
	// callPauses stay short, so that work resumes soon after a new master is known.
	callPauses = backoff{10 * time.Millisecond, 200 * time.Millisecond}
	// feedPauses are for a consumer's loops, which may have one for each of a thousand queues.
	feedPauses = backoff{50 * time.Millisecond, 500 * time.Millisecond}
)

// after returns the pause after so many failures in a row.
func (b backoff) after(failures int) time.Duration {
	const mostDoublings = 16
	return min(b.first<<min(max(failures-1, 0), mostDoublings), b.longest)
}

// persist repeats try after the errors that again accepts, until ctx ends or, if
// that has no deadline, for the send timeout. A failure is in doubt if any attempt was.
func (c *Client) persist(ctx context.Context, again func(error) bool, try func(context.Context) error) error {
	ctx, cancel := c.bounded(ctx, time.Now())
	defer cancel()
	for failures, doubt := 1, false; ; failures++ {
		err := try(ctx)
		if doubt = doubt || errors.Is(err, ErrInDoubt); doubt && err != nil {
			err = inDoubt(err)
		}
		if err == nil || !again(err) {
			return err
		}
		if ended := nap.For(ctx, callPauses.after(failures)); ended != nil {
			return fmt.Errorf("%w: %w", ended, err)
		}
	}
}

// bounded gives a context without a deadline the send timeout.
func (c *Client) bounded(ctx context.Context, start time.Time) (context.Context, context.CancelFunc) {
	if _, has := ctx.Deadline(); has {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, start.Add(c.sendTimeout))
}

// persist calls try again while a broker is unavailable, for settleTime at most.
func (f *feed) persist(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	return f.client.persist(ctx, isUnavailable, try)
}
