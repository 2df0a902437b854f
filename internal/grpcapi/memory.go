package grpcapi

import (
	"sync"

	"github.com/apogeemq/apogee/internal/share"
)

const (
	// smallRequest divides small amounts from large ones.
	smallRequest = 128 << 10
	// maxBytesInFlight bounds the large messages that are being read, stored or delivered.
	maxBytesInFlight = 256 << 20
	// maxSmallBytes bounds the amounts of up to smallRequest.
	maxSmallBytes = 128 << 20
	// maxSmallOnTab keeps one client that does not read from using up what all its account's calls need.
	maxSmallOnTab = maxSmallBytes / 4

	limitBytesInFlight = "grpc-bytes-in-flight"
)

// holderFor keeps small amounts apart, so that large messages cannot crowd out ordinary calls.
func (c *call) holderFor(size int64) *share.Holder {
	if size <= smallRequest {
		return c.smallBytes.Of(c.tenant)
	}
	return c.bytesInFlight.Of(c.tenant)
}

func (c *call) noRoom() error {
	return c.overLimit(limitBytesInFlight, "too many bytes of messages are on their way; try again in a moment")
}

// occupy says how many bytes the call holds from now on. It is never less than its request keeps.
func (c *call) occupy(bytes int) error {
	size := int64(max(bytes, c.request.keptBytes()))
	if size == c.occupied {
		return nil
	}
	if c.unoccupy(); size > 0 && !c.holderFor(size).Take(size) {
		return c.noRoom()
	}
	c.occupied = size
	return nil
}

func (c *call) unoccupy() {
	if c.occupied > 0 {
		c.holderFor(c.occupied).Return(c.occupied)
	}
	c.occupied = 0
}

// vacate ends a call. A parcel may outlive it, and must not keep its request.
func (c *call) vacate() {
	c.unoccupy()
	c.request.release()
	c.request = request{}
}

// tab is what a queue owes of the bytes in flight. Each item is put on it and paid
// when it leaves, and close settles the rest when the queue is gone.
type tab struct {
	mu     sync.Mutex
	owed   map[*share.Holder]int64
	closed bool
}

func (t *tab) take(c *call, size int) bool {
	holder := c.holderFor(int64(size))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || size <= smallRequest && t.owed[holder] >= maxSmallOnTab || !holder.Take(int64(size)) {
		return false
	}
	if t.owed == nil {
		t.owed = map[*share.Holder]int64{}
	}
	t.owed[holder] += int64(size)
	return true
}

func (t *tab) give(c *call, size int) {
	holder := c.holderFor(int64(size))
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed {
		t.owed[holder] -= int64(size)
		holder.Return(int64(size))
	}
}

func (t *tab) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for holder, size := range t.owed {
		holder.Return(size)
	}
	t.owed, t.closed = nil, true
}
