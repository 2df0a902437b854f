package bench

import (
	"context"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// pace gives each request of a run its moment, at a steady rate. Requests that
// fall behind catch up, so a slow broker does not lower the rate that is asked.
type pace struct {
	start time.Time
	gap   time.Duration

	mu      sync.Mutex
	granted int64
}

func newPace(perSecond int) *pace {
	return &pace{start: time.Now(), gap: time.Second / time.Duration(perSecond)}
}

func (p *pace) moment(number int64) time.Time { return p.start.Add(time.Duration(number) * p.gap) }

// await grants from 1 to want requests whose moment has come. A nil pace grants all at once.
func (p *pace) await(ctx context.Context, want int) (int, error) {
	if p == nil {
		return want, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := nap.For(ctx, time.Until(p.moment(p.granted))); err != nil {
		return 0, err
	}
	count := min(int64(time.Since(p.start)/p.gap)+1-p.granted, int64(want))
	p.granted += count
	return int(count), nil
}
