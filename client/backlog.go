package client

import (
	"io"
	"sync"
)

const (
	// chunkSize is the size at which a chunk of a backlog is full. One buffer for all
	// would be copied again each time it grew.
	chunkSize = 256 << 10
	// chunkSlack is room for the frame that fills a chunk.
	chunkSlack = 64 << 10
)

// backlog is the frames that wait for a connection's next write.
type backlog struct {
	chunks []*[]byte
	size   int
	oneWay []int32 // The requests that are finished by the write.
}

// add appends a frame, taking chunks from pool.
func (b *backlog) add(pool *sync.Pool, encode func(dst []byte) []byte) {
	if len(b.chunks) == 0 || len(*b.chunks[len(b.chunks)-1]) >= chunkSize {
		chunk, _ := pool.Get().(*[]byte)
		if chunk == nil {
			chunk = new([]byte)
		}
		// A second chunk will likely fill too, and growing it would allocate five times its size.
		if len(b.chunks) > 0 && cap(*chunk) < chunkSize {
			*chunk = make([]byte, 0, chunkSize+chunkSlack)
		}
		b.chunks = append(b.chunks, chunk)
	}
	last := b.chunks[len(b.chunks)-1]
	before := len(*last)
	*last = encode(*last)
	b.size += len(*last) - before
}

// writeTo gives the chunks back to pool.
func (b *backlog) writeTo(socket io.Writer, pool *sync.Pool) error {
	for _, chunk := range b.chunks {
		if _, err := socket.Write(*chunk); err != nil {
			return err
		}
		*chunk = (*chunk)[:0]
		pool.Put(chunk)
	}
	return nil
}

func (b *backlog) reset() {
	clear(b.chunks)
	*b = backlog{chunks: b.chunks[:0], oneWay: b.oneWay[:0]}
}
