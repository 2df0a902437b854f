package store

import "slices"

// Closed returns the closed segments, oldest first, and the size of the whole log.
func (s *Store) Closed() (segments []Segment, logSize int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.closed), s.closedSize + s.active.Size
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
