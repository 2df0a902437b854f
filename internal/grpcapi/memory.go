package grpcapi

import (
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/share"
)

// freeReply is what a call's first reply may take uncounted. gRPC does not say when it lets go of so little.
const freeReply = 1 << 10

// replyBuffers has finer steps than gRPC's own pool, which spends 1 MiB on 33 KiB.
var replyBuffers = mem.NewTieredBufferPool(2<<10, 4<<10, 8<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20, 2<<20)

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

// occupy says how many bytes the call holds from now on.
func (c *call) occupy(bytes int) error {
	size := int64(bytes)
	if c.occupied > 0 {
		c.holderFor(c.occupied).Return(c.occupied)
	}
	if c.occupied = 0; size > 0 && !c.holderFor(size).Take(size) {
		return c.noRoom()
	}
	c.occupied = size
	return nil
}

// maxSmallOnTab keeps one client that does not read from using up what all its account's calls need.
const maxSmallOnTab = maxSmallBytes / 4

// tab has the bytes in flight that wait in some queue, and returns them all when that is gone.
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

// parcel is an encoded reply. gRPC keeps it until the client takes it, which may be long
// after the call has ended, and then puts it back into its pool: the parcel itself.
type parcel struct {
	mem.BufferPool
	call     *call
	data     *[]byte
	size     int
	released atomic.Bool
}

func (p *parcel) Put(data *[]byte) {
	p.release()
	p.BufferPool.Put(data)
}

func (p *parcel) release() {
	if !p.released.Swap(true) {
		p.call.conn.unsent.give(p.call, p.size)
	}
}

// reply sends a message, which counts as bytes in flight until it has left.
func (c *call) reply(m proto.Message) (err error) {
	size, isFirst := proto.Size(m), !c.replied
	if c.replied = true; isFirst && size <= freeReply {
		return c.stream.SendMsg(m)
	}
	p := &parcel{BufferPool: replyBuffers, call: c, data: replyBuffers.Get(max(size, freeReply+1))}
	if p.size = cap(*p.data); !c.conn.unsent.take(c, p.size) {
		replyBuffers.Put(p.data)
		return c.noRoom()
	}
	if *p.data, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend((*p.data)[:0], m); err == nil {
		err = c.stream.SendMsg(p)
	}
	if err != nil || c.ctx.Err() != nil { // gRPC may drop it without a word.
		p.release()
	}
	return err
}
