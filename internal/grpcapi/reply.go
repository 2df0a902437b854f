package grpcapi

import (
	"sync/atomic"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// freeReply is what a call's first reply may take uncounted. gRPC does not say when it lets go of so little.
const freeReply = 1 << 10

// afterSize encodes a message that proto.Size has just measured.
var afterSize = proto.MarshalOptions{UseCachedSize: true}

// reply sends a message, which counts as bytes in flight until it has left.
func (c *call) reply(m proto.Message) (err error) {
	size, isFirst := proto.Size(m), !c.replied
	if c.replied = true; isFirst && size <= freeReply {
		encoded, err := afterSize.MarshalAppend(make([]byte, 0, size), m)
		if err != nil {
			return err
		}
		return c.stream.SendMsg(mem.SliceBuffer(encoded))
	}
	encoded := buffers.Get(size)
	p := &parcel{bufferPool: buffers, call: c, size: cap(*encoded)}
	if !c.conn.unsent.take(c, p.size) {
		buffers.Put(encoded)
		return c.noRoom()
	}
	if *encoded, err = afterSize.MarshalAppend((*encoded)[:0], m); err == nil {
		err = c.stream.SendMsg(mem.NewBuffer(encoded, p))
	}
	if err != nil || c.ctx.Err() != nil { // gRPC may drop it without a word.
		p.release()
	}
	return err
}

// parcel is a reply's entry on its connection's tab. gRPC keeps a reply until the client
// takes it, which may be long after the call has ended, and then puts its buffer back
// into the pool that it came with. So the parcel poses as that pool.
type parcel struct {
	*bufferPool
	call     *call
	size     int
	released atomic.Bool
}

// Put implements mem.BufferPool.
func (p *parcel) Put(buffer *[]byte) {
	p.release()
	p.bufferPool.Put(buffer)
}

func (p *parcel) release() {
	if !p.released.Swap(true) {
		p.call.conn.unsent.give(p.call, p.size)
	}
}
