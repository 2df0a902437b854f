package transport

import "sync"

// maxPooled is the largest buffer that any reply may be given.
const maxPooled = 1 << 20

// buffer holds replies.
type buffer struct {
	b []byte
	// large ones are made by withRoom.
	large bool
}

var (
	buffers = sync.Pool{New: func() any { return new(buffer) }}
	// largeBuffers are kept apart, so that a small reply never holds one. As garbage,
	// they would take more memory than all that the limits allow.
	largeBuffers sync.Pool
)

func (b *buffer) recycle() {
	switch b.b = b.b[:0]; {
	case b.large:
		largeBuffers.Put(b)
	case cap(b.b) <= maxPooled:
		buffers.Put(b)
	}
}

// withRoom returns a buffer that has the bytes of b, which may be nil, and takes many more.
func (b *buffer) withRoom(more int) *buffer {
	var content []byte
	if b != nil {
		content = b.b
	}
	if cap(content)-len(content) >= more {
		return b
	}
	size := len(content) + more
	roomy, _ := largeBuffers.Get().(*buffer)
	// The limits count bytes, so a buffer may not be much larger than those.
	if roomy == nil || cap(roomy.b) < size || cap(roomy.b) > 2*size {
		roomy = &buffer{b: make([]byte, 0, size), large: true}
	}
	if roomy.b = append(roomy.b, content...); b != nil {
		b.recycle()
	}
	return roomy
}
