package wire

import "io"

// Stream cuts a connection's bytes into frames. The owner supplies the buffer
// and decides when to read, so it can act once on all frames that came together.
type Stream struct {
	buf        []byte
	start, end int
}

// SetBuffer moves the unread bytes to buf, which must hold them, and returns the old buffer.
func (s *Stream) SetBuffer(buf []byte) (old []byte) {
	old = s.buf
	s.buf, s.start, s.end = buf, 0, copy(buf, old[s.start:s.end])
	return old
}

// Buffered returns how many bytes have been read and not yet decoded.
func (s *Stream) Buffered() int { return s.end - s.start }

// Size returns the size of the buffer.
func (s *Stream) Size() int { return len(s.buf) }

// Unread returns the buffered bytes, for frames of another format. They are valid until the next Fill or SetBuffer.
func (s *Stream) Unread() []byte { return s.buf[s.start:s.end] }

// Skip passes bytes that Unread has returned.
func (s *Stream) Skip(n int) { s.start += n }

// Next decodes the next frame into f, valid until the next Fill or SetBuffer,
// and returns 0. If the frame has not arrived whole, it returns the size of
// buffer that the frame needs.
func (s *Stream) Next(f *Frame) (need int, err error) {
	unread := s.buf[s.start:s.end]
	if len(unread) < LengthSize {
		return LengthSize, nil
	}
	size, err := FrameSize(unread)
	if err != nil || size > len(unread) {
		return size, err
	}
	s.start += size
	return 0, f.Decode(unread[:size])
}

// Fill reads from r once, and reports whether that filled the buffer.
func (s *Stream) Fill(r io.Reader) (full bool, err error) {
	if s.start > 0 {
		s.SetBuffer(s.buf)
	}
	n, err := r.Read(s.buf[s.end:])
	s.end += n
	return s.end == len(s.buf), err
}

// Read blocks until it has decoded one frame from r, growing the buffer as needed.
func (s *Stream) Read(r io.Reader, f *Frame) error {
	const smallest = 64 << 10
	for {
		need, err := s.Next(f)
		if need == 0 {
			return err
		}
		if need > len(s.buf) {
			s.SetBuffer(make([]byte, max(2*need, smallest)))
		}
		if _, err := s.Fill(r); err != nil {
			return err
		}
	}
}
