package log

// discardFrom durably removes the entries from index on, newest first, so that a
// crash cannot revive one behind its replacement.
func (l *Log) discardFrom(index uint64) error {
	if index > l.LastIndex() {
		return nil
	}
	l.marked = 0
	l.cold.forget()
	if err := l.updateMeta(func(m *meta) { m.Synced, m.Discarding = min(m.Synced, index-1), index }); err != nil {
		return err
	}
	for {
		t := &l.tail
		t.cut(max(index, t.FirstIndex))
		if err := l.shrink(); err != nil {
			return err
		}
		if index > t.FirstIndex || t.Number == l.FirstSegment() {
			return l.updateMeta(func(m *meta) { m.Discarding = 0 })
		}
		if err := l.removeEmptyTail(); err != nil {
			return err
		}
	}
}

// removeEmptyTail goes back to the segment before. An empty one was started for
// an entry that is gone, and another entry may take that index.
func (l *Log) removeEmptyTail() error {
	empty := l.tail.Number
	s, err := l.scanClosed(empty-1, nil)
	if err != nil {
		return err
	}
	if err := l.updateMeta(func(m *meta) { m.LastSegment = s.Number }); err != nil {
		return err
	}
	if err := l.setTail(s); err != nil {
		return err
	}
	l.cold.forget()
	l.mapped.Forget(empty)
	return l.fs.Remove(l.Path(empty))
}
