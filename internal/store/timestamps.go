package store

import (
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// Producers' timestamps come in any order. Each run knows its largest, which finds the
// segment, and that segment's index leads to within a few rows.

// Timed is a message's offset and timestamp.
type Timed struct{ Offset, Timestamp int64 }

// Untimed stands for no message.
var Untimed = Timed{-1, recordbatch.NoTimestamp}

// FirstFrom returns q's first message whose timestamp is at or after the given one, or Untimed.
func (s *Store) FirstFrom(q Queue, timestamp int64) (Timed, error) {
	within := run{segment: q.active, first: q.closedEnd, end: q.Max}
	if q.logMin == q.Max {
		return Untimed, nil
	}
	closed, err := s.firstRun(q, q.logMin, func(r run) bool { return r.newest >= timestamp })
	if closed != nil {
		within = *closed
	}
	next := within.end
	if err == nil && within.first < within.end {
		err = s.withIndex(within.segment, func(ix index.Index) (err error) {
			next, err = ix.Approach(q.queue.id, timestamp)
			return err
		})
	}
	r := s.newReader()
	defer r.close()
	found := Untimed
	for err == nil && found == Untimed && next < q.Max && next < within.end {
		found, next, err = r.firstInRow(q, next, timestamp)
	}
	return found, err
}

// firstInRow looks at the row that starts with an offset, and returns the offset after it.
func (r *reader) firstInRow(q Queue, offset, timestamp int64) (found Timed, next int64, err error) {
	rows, err := r.readRows(q, offset, 1)
	if err != nil {
		return Untimed, 0, err
	}
	if isBatch, err := r.seek(rows[0].Offset); err != nil {
		return Untimed, 0, err
	} else if !isBatch {
		m, err := r.loadQueued(&Messages{}, q, offset)
		if m == nil || m.Timestamp() < timestamp {
			return Untimed, offset + 1, err
		}
		return Timed{offset, m.Timestamp()}, offset + 1, nil
	}
	reaches := func(b *recordbatch.Stored) bool { return b.MaxTimestamp() >= timestamp }
	b, err := r.openBatch(reaches)
	if err == nil {
		err = r.checkPlace(&b.Stored, q, offset)
	}
	if err != nil {
		return Untimed, 0, err
	}
	defer r.leaveBatch(b, true)
	for delta := 0; delta < b.Count() && reaches(&b.Stored); delta++ {
		if own := b.Record(delta).Timestamp; own >= timestamp {
			return Timed{b.BaseOffset() + int64(delta), own}, b.End(), nil
		}
	}
	return Untimed, b.End(), nil
}

// Newest returns the first of q's messages with its largest timestamp, or Untimed.
func (s *Store) Newest(q Queue) (Timed, error) {
	if q.logMin == q.Max {
		return Untimed, nil
	}
	newest := int64(0)
	_, err := s.firstRun(q, q.logMin, func(r run) bool {
		if r.first < q.closedEnd {
			newest = max(newest, r.newest)
		}
		return false
	})
	if err == nil && q.closedEnd < q.Max {
		err = s.withIndex(q.active, func(ix index.Index) error {
			active, err := ix.Run(q.queue.id)
			// The index may be ahead of the view, and the largest timestamp among what came since.
			newest, q.Max = max(newest, active.Newest), max(q.Max, active.End)
			return err
		})
	}
	if err != nil {
		return Untimed, err
	}
	return s.FirstFrom(q, newest)
}
