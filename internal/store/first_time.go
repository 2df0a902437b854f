package store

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
