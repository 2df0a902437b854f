package client

import (
	"io"
	"sync"
)

const (
	// chunkSize is the size at which a chunk of an outbox is full. One buffer for all
	// would be copied again each time it grew.
	chunkSize = 256 << 10
	// chunkSlack is room for the frame that fills a chunk.
	chunkSlack = 64 << 10
)

// outbox is the frames that wait for a connection's next write.
type outbox struct {
	chunks []*[]byte
	size   int
	oneWay []int32 // The requests that are finished by the write.
}

// add appends a frame, taking chunks from pool.
func (o *outbox) add(pool *sync.Pool, encode func(dst []byte) []byte) {
	if len(o.chunks) == 0 || len(*o.chunks[len(o.chunks)-1]) >= chunkSize {
		chunk, _ := pool.Get().(*[]byte)
		if chunk == nil {
			chunk = new([]byte)
		}
		// A second chunk will likely fill too, and growing it would allocate five times its size.
		if len(o.chunks) > 0 && cap(*chunk) < chunkSize {
			*chunk = make([]byte, 0, chunkSize+chunkSlack)
		}
		o.chunks = append(o.chunks, chunk)
	}
	last := o.chunks[len(o.chunks)-1]
	before := len(*last)
	*last = encode(*last)
	o.size += len(*last) - before
}

// writeTo gives the chunks back to pool.
func (o *outbox) writeTo(socket io.Writer, pool *sync.Pool) error {
	for _, chunk := range o.chunks {
		if _, err := socket.Write(*chunk); err != nil {
			return err
		}
		*chunk = (*chunk)[:0]
		pool.Put(chunk)
	}
	return nil
}

func (o *outbox) reset() {
	clear(o.chunks)
	*o = outbox{chunks: o.chunks[:0], oneWay: o.oneWay[:0]}
}
