package recent

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

const (
	// overdue is the wait for an answer after which a client may have given up.
	overdue = 2 * time.Second
	// waitGrain is how many milliseconds of sends share one wait.
	waitGrain = 32
)

// wait is how long a run of sends in one entry has had to wait for its answers.
type wait struct {
	commit      *store.Commit
	grain       int64
	first, last int64 // Positions.
	began       time.Time
	time        int64        // The same, as the journal counts.
	took        atomic.Int64 // A duration, and unanswered until then.
}

const unanswered = -1

func (r *Sends) beginWait(commit *store.Commit, grain, position int64) *wait {
	w := &wait{commit: commit, grain: grain, first: position, began: time.Now()}
	w.time = r.base + w.began.Sub(r.began).Milliseconds()
	w.took.Store(unanswered)
	commit.Observe(func(error) { w.took.Store(int64(time.Since(w.began))) })
	r.dropWaits(w.began)
	r.waits = append(r.waits, w)
	r.table.Settle(r.waits[0].first)
	return w
}

func (r *Sends) dropWaits(now time.Time) {
	r.waits = slices.DeleteFunc(r.waits, func(w *wait) bool {
		took := time.Duration(w.took.Load())
		return took != unanswered && (took < overdue || now.Sub(w.began) > retryWindow*time.Millisecond)
	})
}

// waitOf returns nil for a send that was answered in good time.
func (r *Sends) waitOf(position int64) *wait {
	for _, w := range r.waits {
		if w.first <= position && position <= w.last {
			return w
		}
	}
	return nil
}

// wasOverdue reports whether a send's client had waited too long for the answer
// when it made an equal one, so much later by its own clock. That clock also counts
// the time that both spent in buffers, and it tells a retry that crossed a late
// answer from a message that was sent again because of that answer.
func (w *wait) wasOverdue(later time.Duration) bool {
	if w == nil {
		return false
	}
	if took := time.Duration(w.took.Load()); took != unanswered {
		return overdue <= later && later < took
	}
	// The first attempt may also have been overtaken by its retry.
	return later.Abs() >= overdue || time.Since(w.began) >= overdue
}
