package store

const maxSpareBytes = 16 << 20

// spares are the buffers of applied entries. Fresh memory for each entry would
// cost more than filling it.
type spares struct {
	buffers [][]byte
	bytes   int
	used    bool // Since the last rest.
}

func (s *spares) give(buffer []byte) {
	if s.bytes+cap(buffer) <= maxSpareBytes {
		s.buffers, s.bytes = append(s.buffers, buffer[:0]), s.bytes+cap(buffer)
	}
}

// take returns the newest, which the processor may still have in its cache, or nil.
func (s *spares) take() (buffer []byte) {
	s.used = true
	if last := len(s.buffers) - 1; last >= 0 {
		buffer, s.buffers[last], s.buffers = s.buffers[last], nil, s.buffers[:last]
		s.bytes -= cap(buffer)
	}
	return buffer
}

// rest lets an idle broker keep no buffers. A busy one is often between two entries, too.
func (s *spares) rest() {
	if !s.used {
		*s = spares{}
	}
	s.used = false
}
