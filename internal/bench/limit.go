package bench

import (
	"errors"
	"math"
	"sync/atomic"
	"time"
)

// Limit ends a workload at whichever of its bounds comes first. Zero is no
// bound, and one must be set. Requests in flight at the end are awaited.
type Limit struct {
	Duration time.Duration
	Messages int64 // Tried, not stored. It is rounded up to whole batches.
	// Stop, if set, ends the workload sooner when it is closed.
	Stop <-chan struct{}
}

func (l Limit) validate() error {
	if l.Duration < 0 || l.Messages < 0 || l.Duration == 0 && l.Messages == 0 {
		return errors.New("a run needs a duration or a count of messages above 0, and neither may be negative")
	}
	return nil
}

// budget numbers the requests of a run and shares them out, up to its limit.
type budget struct {
	until    time.Duration
	requests int64
	stop     <-chan struct{}
	taken    atomic.Int64
}

func (l Limit) budget(batchSize int) *budget {
	b := &budget{until: math.MaxInt64, requests: math.MaxInt64, stop: l.Stop}
	if l.Duration > 0 {
		b.until = l.Duration
	}
	if l.Messages > 0 {
		b.requests = (l.Messages-1)/int64(batchSize) + 1
	}
	return b
}

// take grants up to want requests, numbered from first. None means that the run is over.
func (b *budget) take(want int, now time.Duration) (first int64, granted int) {
	select {
	case <-b.stop:
		return 0, 0
	default:
	}
	if now >= b.until {
		return 0, 0
	}
	first = b.taken.Add(int64(want)) - int64(want)
	return first, int(min(max(b.requests-first, 0), int64(want)))
}
