package store

import (
	"slices"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/nap"
)

// maxSegmentWork bounds the memory of the active segment's index and the time to
// replay it. A row or key of the index counts 1, and other steps cost about 8 times that.
const (
	maxSegmentWork = 1 << 20
	stepWork       = 8
)

// usage is how full the active segment is.
type usage struct {
	number    uint64
	size      int64
	work      int
	firstTime int64
}

func (s *Store) usage() usage {
	return usage{s.active.Number, s.active.Size, s.applying.builder.Size() + stepWork*s.applying.steps, s.active.FirstTime}
}

func (u usage) isDue(now int64, config *Config) bool {
	return u.size >= config.SegmentSize || u.work >= maxSegmentWork ||
		u.firstTime != 0 && now-u.firstTime >= config.SegmentAge.Milliseconds()
}

const maxMisdated = 64

// Oldest returns the oldest closed segment, if there is one, and the size of the whole log.
func (s *Store) Oldest() (segment Segment, found bool, logSize int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.closed) > 0 {
		segment, found = s.closed[0], true
		// If its times are from a clock that was ahead, it expires with what followed it.
		for _, later := range append(slices.Clone(s.closed[1:min(len(s.closed), maxMisdated)]), s.active) {
			if later.FirstTime != 0 {
				segment.LastTime = min(segment.LastTime, later.FirstTime)
			}
		}
	}
	return segment, found, s.closedSize + s.active.Size
}

// Closed returns the closed segments, oldest first, and the size of the whole log.
func (s *Store) Closed() (segments []Segment, logSize int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.closed), s.closedSize + s.active.Size
}

// FirstTime returns the store time at which the log that is kept begins, or 0.
func (s *Store) FirstTime() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, segment := range s.closed {
		if segment.FirstTime != 0 {
			return segment.FirstTime
		}
	}
	return s.active.FirstTime
}

// Sealed signals that a segment has been closed.
func (s *Store) Sealed() <-chan struct{} { return s.keeper.sealed }

func (s *Store) firstSegment() uint64 { return s.active.Number - uint64(len(s.closed)) }

// segment returns a segment that is kept.
func (s *Store) segment(number uint64) (segment Segment, kept bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch first := s.firstSegment(); {
	case number == s.active.Number:
		return s.active, true
	case first <= number && number < s.active.Number:
		return s.closed[number-first], true
	}
	return Segment{}, false
}

func (s *Store) startSegment() {
	number := s.applying.marks.ActiveSegment
	s.active, s.applying.steps, s.applying.builder = Segment{Number: number, FirstPosition: s.applying.marks.ActiveFirstPosition}, 0, index.NewBuilder()
	s.builders[number], s.sequences = s.applying.builder, map[producerKey]*Sequence{}
}

// seal closes the active segment, since the next entry starts another. Readers
// go on meanwhile: only this goroutine changes what it reads here.
func (s *Store) seal(nextIndex uint64, nextPosition int64) error {
	closing, batch := s.active, s.stateBatch()
	runs := slices.DeleteFunc(s.applying.builder.Runs(), func(r index.Run) bool { return s.queue(r.Queue) == nil })
	ends := make([]byte, 0, 16*len(runs))
	for _, r := range runs {
		batch.Put(runKey(r.Queue, r.End), run{closing.Number, r.First, r.End, r.LastTime, r.Newest}.encode())
		ends = le.AppendUint64(le.AppendUint64(ends, uint64(r.Queue)), uint64(r.End))
	}
	if err := s.saveSequences(); err != nil {
		return err
	}
	batch.Put(runEndsKey.Number(closing.Number), ends)
	batch.Put(segmentsKey.Number(closing.Number), pack(closing))
	m := &s.applying.marks
	m.ActiveSegment, m.ActiveFirstIndex, m.ActiveFirstPosition = closing.Number+1, nextIndex, nextPosition
	if err := s.commitState(nextIndex - 1); err != nil {
		return err
	}

	s.mu.Lock()
	for _, r := range runs {
		s.queue(r.Queue).closedEnd = r.End
	}
	s.closed, s.closedSize = append(s.closed, closing), s.closedSize+closing.Size
	s.startSegment()
	s.mu.Unlock()
	s.keeper.saveIndex(closing.Number)
	return nil
}

// trim forgets the closed segments before keep. The keeper deletes their files
// once the state that no longer needs them is durable.
func (s *Store) trim(keep uint64) error {
	batch := s.stateBatch()
	for ; len(s.closed) > 0 && s.closed[0].Number < keep; s.closed = s.closed[1:] {
		oldest := s.closed[0]
		ends, err := s.state.Get(runEndsKey.Number(oldest.Number))
		if err != nil {
			return err
		}
		for ; len(ends) > 0; ends = ends[16:] {
			id, end := index.Queue(le.Uint64(ends)), ends[8:16]
			if q := s.queue(id); q != nil {
				q.min = int64(le.Uint64(end))
				batch.Put(minimumsKey.Number(uint64(id)), end)
				batch.Delete(runKey(id, q.min))
			}
		}
		batch.Delete(runEndsKey.Number(oldest.Number))
		batch.Delete(segmentsKey.Number(oldest.Number))
		s.closedSize -= oldest.Size
	}
	nap.Wake(s.keeper.trimmed)
	return nil
}
