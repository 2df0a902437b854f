package trace

import (
	"hash/maphash"
	"slices"
	"sync"
)

const (
	// A run covers this many milliseconds at most, which is how exact its times are. With
	// thousands of busy queues it covers more, or each pull would be a run of its own.
	finestGrain         = 100
	spansPerMillisecond = 4
	// maxSpanRuns keeps a row small enough to read through for one offset.
	maxSpanRuns = 2048

	// What waits to be saved takes no more than about 64 MB. The rest is dropped.
	maxWaitingSpans = 128 << 10
	maxWaitingRuns  = 512 << 10
)

// Recorder gathers acts as spans until they are taken to be saved. It never waits for
// that. Its zero value is ready for concurrent use.
type Recorder struct {
	mu      sync.Mutex
	open    map[uint64]*Span // By keyOf.
	waiting []*Span          // Oldest first, open or not.
	runs    int
	broken  int64
}

var seed = maphash.MakeSeed()

// keyOf stands for an act. The acts themselves would make a map of 10,000 queues too
// large for the processor's cache.
func keyOf(act *Act) uint64 { return maphash.Comparable(seed, *act) }

// Add notes that an act covered the offsets from first up to end, at a time in Unix milliseconds.
func (r *Recorder) Add(act *Act, first, end, now int64) {
	if first >= end {
		return
	}
	key := keyOf(act)
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.open[key]
	if s != nil {
		last := &s.runs[len(s.runs)-1]
		if last.end == first && last.until <= now && now-last.from < int64(max(finestGrain, len(r.waiting)/spansPerMillisecond)) {
			last.end, last.until = end, now
			return
		}
	}
	r.addRun(s, act, run{first, end, now, now})
}

func (r *Recorder) addRun(s *Span, act *Act, added run) {
	isNew := s == nil || len(s.runs) == maxSpanRuns
	if r.runs == maxWaitingRuns || isNew && len(r.waiting) == maxWaitingSpans {
		r.broken = added.until
		return
	}
	if isNew {
		if s = (&Span{Act: *act}); r.open == nil {
			r.open = map[uint64]*Span{}
		}
		r.open[keyOf(act)], r.waiting = s, append(r.waiting, s)
	}
	s.runs = append(s.runs, added)
	r.runs++
}

// AddStart notes a group's first offset in a queue. The offsets before it were not
// delivered unless a record says so, so the run begins when the records are whole.
func (r *Recorder) AddStart(act *Act, offset, now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset > 0 {
		r.addRun(nil, act, run{0, offset, r.broken, now})
	}
}

// Break notes that acts before a time may be missing from the records.
func (r *Recorder) Break(now int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broken = max(r.broken, now)
}

// Waiting returns how many spans have not been taken, and whether they near the limits.
func (r *Recorder) Waiting() (spans int, crowded bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waiting), len(r.waiting) > maxWaitingSpans/2 || r.runs > maxWaitingRuns/4
}

// Take hands over the oldest spans, up to a limit.
func (r *Recorder) Take(limit int) []*Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := slices.Clone(r.waiting[:min(limit, len(r.waiting))])
	clear(r.waiting[:len(taken)])
	r.waiting = r.waiting[len(taken):]
	r.close(taken)
	return taken
}

// TakeOf hands over the spans of some acts.
func (r *Recorder) TakeOf(wanted func(*Act) bool) (taken []*Span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = slices.DeleteFunc(r.waiting, func(s *Span) bool {
		take := wanted(&s.Act)
		if take {
			taken = append(taken, s)
		}
		return take
	})
	r.close(taken)
	return taken
}

func (r *Recorder) close(taken []*Span) {
	for _, s := range taken {
		r.runs -= len(s.runs)
		if key := keyOf(&s.Act); r.open[key] == s {
			delete(r.open, key)
		}
	}
}
