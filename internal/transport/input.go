package transport

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// A connection reads into a small buffer of its own, and borrows a larger one
// while it has a large frame or many. Buffers grow as bytes really arrive, so a
// frame that only claims to be large costs little.
const (
	ownBufferSize = 4 << 10
	// burstClass is the largest buffer that is borrowed only to save reads.
	burstClass = 2
	maxInput   = 32 << 20
	roomPoll   = 5 * time.Millisecond
)

// bufferSizes each hold a body of a power of two with its header.
var (
	bufferSizes = [...]int{17 << 10, 68 << 10, 272 << 10, 1088 << 10, 4352 << 10, wire.MaxFrameSize}
	bufferPools [len(bufferSizes)]sync.Pool
)

type inputBudget struct {
	used atomic.Int64
	// overdraft lets one connection at a time finish its frame beyond the budget.
	// Without it, all could hold half a frame and wait for each other.
	overdraft chan struct{}
}

func (b *inputBudget) take(size, limit int64) bool {
	if b.used.Add(size) <= limit {
		return true
	}
	b.used.Add(-size)
	return false
}

// input is the reading goroutine's side of a connection.
type input struct {
	stream    wire.Stream
	own       [ownBufferSize]byte
	loan      *[]byte
	loanClass int
	borrowed  atomic.Int64
	overdrawn bool
	wasFull   bool

	frameStart    int64 // The beat at which the unfinished frame last made progress.
	frameProgress int
}

// fill reads once, toward a frame of the given size.
func (c *Conn) fill(need int) error {
	if !c.fitBuffer(need) {
		return net.ErrClosed
	}
	if buffered := c.stream.Buffered(); buffered > 0 {
		if c.frameStart == 0 || buffered-c.frameProgress >= progressStep {
			c.frameStart, c.frameProgress = c.server.beat.Load(), buffered
		}
		c.sendingSince.Store(c.frameStart)
		defer c.sendingSince.Store(0)
	}
	var err error
	if c.wasFull, err = c.stream.Fill(c.socket); err == nil {
		c.lastRead.Store(c.server.beat.Load())
	}
	return err
}

// fitBuffer reports false if the connection was closed while it waited for memory.
func (c *Conn) fitBuffer(need int) bool {
	budget := &c.server.input
	if c.stream.Buffered() == 0 && (c.loan == nil || c.loanClass > burstClass || c.overdrawn || budget.used.Load() > maxInput/2) {
		c.shrinkBuffer()
	}
	class := 0
	if c.loan != nil {
		class = c.loanClass + 1
	}
	if c.stream.Buffered() < c.stream.Size() {
		if c.wasFull && !c.overdrawn && class <= burstClass && budget.take(int64(bufferSizes[class]), maxInput/2) {
			c.borrow(class, bufferSizes[class])
		}
		return true
	}

	size, limit := bufferSizes[class], int64(maxInput)
	if class <= burstClass {
		limit *= 2 // So that slow uploads of large frames cannot hold up ordinary ones.
	}
	for !c.overdrawn && !budget.take(int64(size), limit) {
		select {
		case budget.overdraft <- struct{}{}:
			c.overdrawn = true
		case <-time.After(roomPoll):
		case <-c.closed:
			return false
		}
		c.frameStart = 0 // The wait is not the client's fault.
	}
	if c.overdrawn {
		budget.used.Add(int64(size))
	}
	if class > burstClass || c.overdrawn {
		// Read no further than this frame, so the buffer can go back after it.
		size = min(size, need)
	}
	c.borrow(class, size)
	return true
}

// borrow moves to a buffer that has been charged to the budget.
func (c *Conn) borrow(class, size int) {
	loan, _ := bufferPools[class].Get().(*[]byte)
	if loan == nil {
		loan = new(make([]byte, bufferSizes[class]))
	}
	c.stream.SetBuffer((*loan)[:size])
	c.repay()
	c.loan, c.loanClass = loan, class
	c.borrowed.Store(int64(len(*loan)))
}

func (c *Conn) repay() {
	if c.loan != nil {
		bufferPools[c.loanClass].Put(c.loan)
		c.loan = nil
		c.server.input.used.Add(-c.borrowed.Swap(0))
	}
}

// shrinkBuffer goes back to the connection's own buffer, unless a frame has begun.
func (c *Conn) shrinkBuffer() {
	if c.stream.Buffered() > 0 {
		return
	}
	c.stream.SetBuffer(c.own[:])
	c.wasFull = c.wasFull && c.loan == nil
	c.repay()
	if c.overdrawn {
		c.overdrawn = false
		<-c.server.input.overdraft
	}
}

func (c *Conn) dropBuffer() {
	c.stream = wire.Stream{}
	c.shrinkBuffer()
}
