package store

import (
	"fmt"
	"math"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
)

// One Read looks at no more than this for a filter.
const (
	maxScan      = 16 << 10
	maxScanBytes = 16 << 20
)

// Read adds to out the messages of q, from an offset between q.Min and q.Max on,
// that f selects. It returns the offset after the last one that it looked at,
// also with an error.
func (s *Store) Read(out *Messages, q Queue, from int64, f filter.Filter) (next int64, err error) {
	r := s.newReader()
	defer r.close()
	end := min(q.Max, from+maxScan)
	if next = from; next < q.logMin {
		stopped := false
		err := s.eachUnread(q, from, func(m message.Stored) bool {
			next = m.QueueOffset()
			if stopped = out.Full() || next >= end || (f == nil || f.Match(m.Properties())) && !out.Add(m); !stopped {
				next++
			}
			return !stopped
		})
		if stopped || err != nil {
			return next, err
		}
		next = q.logMin
	}
	for budget := maxScanBytes; next < end && !out.Full() && budget > 0; {
		want := end - next
		if f == nil {
			want = min(want, int64(out.MaxCount-out.Count))
		}
		rows, err := r.readRows(q, next, want)
		if err != nil {
			return next, err
		}
		likely := 0
		for likely < min(len(rows), out.MaxCount-out.Count) && mayMatch(f, rows[likely]) {
			likely++
		}
		r.prefetch(q, rows[:likely], out.MaxBytes-len(out.Data))
		for _, row := range rows {
			if !mayMatch(f, row) {
				next++
			} else if isBatch, err := r.seek(row.Offset); err != nil {
				return next, err
			} else if isBatch {
				if next, err = r.readBatch(out, q, next, end, f, &budget); err != nil {
					return next, err
				}
			} else {
				m, err := r.loadQueued(out, q, next)
				if m == nil {
					return next, err
				}
				if next, budget = next+1, budget-len(m); f == nil || f.Match(m.Properties()) {
					out.take(m)
				}
			}
			if next >= end || out.Full() || budget <= 0 {
				break
			}
		}
	}
	return next, nil
}

func mayMatch(f filter.Filter, row index.Row) bool {
	return f == nil || row.TagHash == index.AnyTag || f.MayMatch(row.TagHash)
}

// readRows returns from 1 to limit rows of a queue, and enters their segment.
func (r *reader) readRows(q Queue, from, limit int64) ([]index.Row, error) {
	segment, err := r.store.segmentOf(q, from)
	if err != nil {
		return nil, err
	}
	var count int
	err = r.store.withIndex(segment, func(ix index.Index) (err error) {
		count, err = ix.Rows(q.queue.id, from, r.rows[:min(limit, int64(len(r.rows)))])
		return err
	})
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, fmt.Errorf("%s should hold offset %d of queue %d of topic %s, and does not", r.store.log.Path(segment), from, q.queue.id.Number(), q.name)
	}
	return r.rows[:count], r.enter(segment)
}

func (s *Store) segmentOf(q Queue, offset int64) (uint64, error) {
	if offset >= q.closedEnd {
		return q.active, nil
	}
	if last := q.queue.lastRun.Load(); last != nil && last.first <= offset && offset < last.end {
		return last.segment, nil
	}
	found, err := s.firstRun(q, offset, func(run) bool { return true })
	if err != nil {
		return 0, err
	}
	if found == nil || found.first > offset {
		return 0, ErrExpired
	}
	q.queue.lastRun.Store(found)
	return found.segment, nil
}

// firstRun returns the first of a queue's runs that ends after offset and is accepted, or nil.
func (s *Store) firstRun(q Queue, offset int64, accept func(run) bool) (found *run, err error) {
	err = s.state.Scan(runsKey.Number(uint64(q.queue.id)), runKey(q.queue.id, offset+1), func(key state.Key, value []byte) bool {
		if r := decodeRun(key, value); accept(r) {
			found = new(r)
		}
		return found == nil
	})
	return found, err
}

// StoreTime returns the store time of the message at an offset from q.Min up to q.Max.
func (s *Store) StoreTime(q Queue, offset int64) (int64, error) {
	if offset < q.logMin {
		// In a gap, the time of the next message that there is.
		time := int64(math.MaxInt64)
		err := s.eachUnread(q, offset, func(m message.Stored) bool {
			time = m.StoreTime()
			return false
		})
		if err != nil || time != math.MaxInt64 || q.logMin == q.Max {
			return time, err
		}
		offset = q.logMin
	}
	r := s.newReader()
	defer r.close()
	rows, err := r.readRows(q, offset, 1)
	if err != nil {
		return 0, err
	}
	return rows[0].Time, nil
}

// OffsetAt returns the offset of q's first message stored at or after a time, or q.Max.
func (s *Store) OffsetAt(q Queue, time int64) (int64, error) {
	if time <= 0 || q.Min == q.Max {
		return q.Min, nil
	}
	// Store times never go back, so the runs' last times narrow it to one segment.
	low, high := q.closedEnd, q.Max
	within, err := s.firstRun(q, q.Min, func(r run) bool { return r.lastTime >= time })
	if err != nil {
		return 0, err
	}
	if within != nil && within.first < q.closedEnd {
		low, high = within.first, within.end
	}
	if low == q.logMin {
		low = q.Min
	}
	for low < high {
		middle := low + (high-low)/2
		stored, err := s.StoreTime(q, middle)
		if err != nil {
			return 0, err
		}
		if stored < time {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, nil
}

// FirstKept returns the first of q's offsets, from the given one on, that the log
// would still have after a trim.
func (s *Store) FirstKept(q Queue, from int64, keep uint64) (int64, error) {
	if from >= q.closedEnd {
		return from, nil
	}
	kept, err := s.firstRun(q, from, func(r run) bool { return r.segment >= keep })
	if kept == nil {
		return q.closedEnd, err
	}
	return max(from, min(kept.first, q.closedEnd)), nil
}
