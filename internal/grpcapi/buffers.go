package grpcapi

import (
	"slices"
	"sync"

	"github.com/apogeemq/apogee/internal/broker"
)

// bufferSizes end with one for the largest body and what goes with it.
var bufferSizes = [...]int{
	2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10, 256 << 10, 512 << 10,
	1 << 20, 2 << 20, 3 << 20, broker.MaxBodySize + 64<<10,
}

// buffers is the memory of frames, requests and replies.
var buffers = new(bufferPool)

// bufferPool stands in for gRPC's pools, which clear a buffer before each use. Every user
// here fills what it takes.
type bufferPool [len(bufferSizes)]sync.Pool

// Get implements mem.BufferPool.
func (p *bufferPool) Get(length int) *[]byte {
	class, _ := slices.BinarySearch(bufferSizes[:], length)
	if class == len(bufferSizes) {
		return new(make([]byte, length))
	}
	buffer, isReused := p[class].Get().(*[]byte)
	if !isReused {
		buffer = new(make([]byte, bufferSizes[class]))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

// Put implements mem.BufferPool.
func (p *bufferPool) Put(buffer *[]byte) {
	if class, fits := slices.BinarySearch(bufferSizes[:], cap(*buffer)); fits {
		p[class].Put(buffer)
	}
}
