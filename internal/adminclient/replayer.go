package adminclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/admin"
)

// The rates at which dead letters can be replayed, in messages a second.
const (
	MinReplayRate = 0.001
	MaxReplayRate = 1e9
)

// Replayer replays a group's dead letters on several broker groups.
type Replayer struct {
	group   string
	sources []Answer[admin.Replayed]
}

// NewReplayer counts the dead letters that were given up before a time, or until now
// if that is zero. It returns nil if no broker group answers, and may else return both.
func NewReplayer(ctx context.Context, brokers []*Client, group string, before time.Time) (*Replayer, error) {
	r := &Replayer{group: group}
	var err error
	r.sources, err = Everywhere(brokers, func(c *Client) (admin.Replayed, error) { return r.step(ctx, c, admin.Replay{Before: before}) })
	if len(r.sources) == 0 {
		return nil, err
	}
	return r, err
}

// Waiting counts those that are left.
func (r *Replayer) Waiting() (sum int64) {
	for _, source := range r.sources {
		sum += source.Value.Waiting
	}
	return sum
}

// Run takes the broker groups in turn until goal are replayed or ctx ends, and goes
// on without one that fails.
func (r *Replayer) Run(ctx context.Context, goal int64, perSecond float64, progress func(replayed int64)) (replayed int64, err error) {
	const stepsPerSecond = 10
	batch := min(max(int64(perSecond/stepsPerSecond), 1), admin.MaxPage)
	pace, failed := rate.NewLimiter(rate.Limit(perSecond), int(batch)), make([]bool, len(r.sources))
	for before := int64(-1); before < replayed; {
		before = replayed
		for i := range r.sources {
			source := &r.sources[i]
			limit := int(min(batch, source.Value.Waiting, goal-replayed))
			if limit == 0 || failed[i] {
				continue
			}
			if stopped := pace.WaitN(ctx, limit); stopped != nil {
				return replayed, errors.Join(err, stopped)
			}
			// A step that has begun is seen through, so that the count is true.
			result, stepErr := r.step(context.WithoutCancel(ctx), source.Client, admin.Replay{Limit: limit, Before: source.Value.Before})
			if failed[i] = stepErr != nil; failed[i] {
				err = errors.Join(err, fmt.Errorf("%s: %w", source.Broker, stepErr))
				continue
			}
			source.Value, replayed = result, replayed+int64(result.Replayed)
			progress(replayed)
		}
	}
	return replayed, err
}

func (r *Replayer) step(ctx context.Context, c *Client, step admin.Replay) (admin.Replayed, error) {
	return Call[admin.Replayed](ctx, c, http.MethodPost, admin.Path("dead-letters", r.group, "replay"), step)
}
