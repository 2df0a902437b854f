package store

import (
	"errors"
	"fmt"
	"io"
)

var errNotClosed = errors.New("that segment is not closed here, or has expired")

func (s *Store) closedSegment(number uint64) (Segment, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if first := s.firstSegment(); first <= number && number < s.active.Number {
		return s.closed[number-first], nil
	}
	return Segment{}, errNotClosed
}

// SendSegment writes a closed segment for another replica's Mend.
func (s *Store) SendSegment(w io.Writer, number uint64) error {
	segment, err := s.closedSegment(number)
	if err != nil {
		return err
	}
	return s.log.Send(w, number, segment.Size)
}

// Mend repairs a segment from other replicas' copies, if it is damaged. The active
// one is closed soon, so that a later call can.
func (s *Store) Mend(number uint64, peers ...func() (io.ReadCloser, error)) (mended bool, err error) {
	segment, err := s.closedSegment(number)
	if _, kept := s.segment(number); !kept {
		return false, nil
	}
	if err != nil {
		s.draft.abandonSegment(number)
		return false, fmt.Errorf("%s is still being written", s.log.Path(number))
	}
	if s.log.Scan(number, nil) == nil {
		return false, nil
	}
	if err := s.log.Mend(number, segment.Size, peers...); err != nil {
		return false, err
	}
	s.rebuilding.Lock()
	defer s.rebuilding.Unlock()
	delete(s.unindexed, number)
	return true, nil
}
