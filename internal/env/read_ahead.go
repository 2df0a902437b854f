package env

import (
	"sync/atomic"
	"time"
)

const (
	aheadStep     = 1 << 20
	maxAheadSteps = 8
	// aheadExpiry is when a step is asked for again, since its pages may have been evicted.
	aheadExpiry = 2 * time.Second
)

// readAheadWindow decides which parts of a file to have read, for all its readers
// together. It goes no further ahead than they have come, so a short read costs little.
type readAheadWindow struct {
	ask     func(offset, size int64)
	began   time.Time
	expires []atomic.Int64 // For each step, as a time since began.
}

// newReadAheadWindow returns a window that asks only for bytes below limit.
func newReadAheadWindow(limit int64, ask func(offset, size int64)) *readAheadWindow {
	return &readAheadWindow{ask: ask, began: time.Now(), expires: make([]atomic.Int64, limit/aheadStep)}
}

// ReadAhead implements that part of Prefetcher.
func (w *readAheadWindow) ReadAhead(offsets []int64, size int) {
	now, next := int64(time.Since(w.began)), 0
	for _, offset := range offsets {
		last := min(int((offset+int64(size)-1)/aheadStep), len(w.expires)-1)
		for next = max(next, int(offset/aheadStep)); next <= last; next++ {
			w.reach(next, now)
		}
	}
}

func (w *readAheadWindow) reach(first int, now int64) {
	behind := 0
	for behind < min(first, maxAheadSteps) && w.expires[first-1-behind].Load() > now {
		behind++
	}
	for step := first; step < min(first+max(behind, 1), len(w.expires)); step++ {
		if w.expires[step].Load() <= now {
			w.expires[step].Store(now + int64(aheadExpiry))
			w.ask(int64(step)*aheadStep, aheadStep)
		}
	}
}
