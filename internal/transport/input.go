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
	burstClass    = 2
	maxInput      = 32 << 20
	maxOverdrafts = 6
	// Those who wait long look seldom, since there may be thousands.
	roomPoll, slowestPoll = 5 * time.Millisecond, 320 * time.Millisecond
)

// bufferSizes each hold a body of a power of two with its header.
var (
	bufferSizes = [...]int{17 << 10, 68 << 10, 272 << 10, 1088 << 10, 4352 << 10, wire.MaxFrameSize}
	bufferPools [len(bufferSizes)]sync.Pool
)

type inputBudget struct {
	used            atomic.Int64
	largeOverdrafts atomic.Int32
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
	borrowed  atomic.Bool
	charged   int64
	overdrawn func() // Gives back the overdraft, if it has one.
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
	if c.stream.Buffered() == 0 && (c.loan == nil || c.loanClass > burstClass || c.overdrawn != nil || budget.used.Load() > maxInput/2) {
		c.shrinkBuffer()
	}
	class := 0
	if c.loan != nil {
		class = c.loanClass + 1
	}
	if c.stream.Buffered() < c.stream.Size() {
		if c.wasFull && c.overdrawn == nil && class <= burstClass && budget.take(int64(bufferSizes[class]), maxInput/2) {
			c.borrow(class, bufferSizes[class])
		}
		return true
	}

	size := bufferSizes[class]
	if c.overdrawn == nil && !c.takeBudget(int64(size), need > bufferSizes[burstClass]) {
		return false
	}
	if class > burstClass || c.overdrawn != nil {
		// Read no further than this frame, so the buffer can go back after it.
		size = min(size, need)
	}
	c.borrow(class, size)
	return true
}

// takeBudget returns with the bytes taken or with an overdraft, unless the connection is closed.
func (c *Conn) takeBudget(size int64, large bool) bool {
	budget, own, limit := &c.server.input, c.party.Load(), int64(maxInput)
	overdraft := own.largeOverdraft
	if !large {
		// So that slow uploads of large frames cannot hold up ordinary ones.
		overdraft, limit = own.overdraft, 2*maxInput
	}
	if c.isStranger() {
		limit -= maxInput / 2
	}
	if budget.take(size, limit) {
		return true
	}
	c.Refused("bytes-in-flight")
	c.frameStart = 0 // The wait is not the client's fault.
	for pause := roomPoll; c.seat == nil || c.seat.Context().Err() == nil; pause = min(2*pause, slowestPoll) {
		select {
		case overdraft <- struct{}{}:
			if c.overdraw(overdraft, large) {
				return true
			}
			time.Sleep(pause)
		case <-time.After(pause):
		case <-c.closed:
			return false
		}
		if budget.take(size, limit) {
			return true
		}
	}
	return false
}

// overdraw keeps the overdraft that has been taken, unless too many large ones are out.
func (c *Conn) overdraw(overdraft chan struct{}, large bool) bool {
	all := &c.server.input.largeOverdrafts
	c.overdrawn = func() {
		if c.overdrawn = nil; large {
			all.Add(-1)
		}
		<-overdraft
	}
	if large && all.Add(1) > maxOverdrafts {
		c.overdrawn()
	}
	return c.overdrawn != nil
}

// borrow moves to a buffer that has been charged to the budget, or that an overdraft covers.
func (c *Conn) borrow(class, size int) {
	loan, _ := bufferPools[class].Get().(*[]byte)
	if loan == nil {
		loan = new(make([]byte, bufferSizes[class]))
	}
	c.stream.SetBuffer((*loan)[:size])
	c.repay()
	c.loan, c.loanClass = loan, class
	if c.borrowed.Store(true); c.overdrawn == nil {
		c.charged = int64(len(*loan))
	}
}

func (c *Conn) repay() {
	if c.loan != nil {
		bufferPools[c.loanClass].Put(c.loan)
		c.loan = nil
		c.borrowed.Store(false)
		c.server.input.used.Add(-c.charged)
		c.charged = 0
	}
}

// shrinkBuffer goes back to the connection's own buffer, unless a frame has begun.
func (c *Conn) shrinkBuffer() {
	if c.stream.Buffered() == 0 {
		c.useOwnBuffer()
	}
}

func (c *Conn) useOwnBuffer() {
	c.stream.SetBuffer(c.own[:])
	c.wasFull = c.wasFull && c.loan == nil
	c.repay()
	if c.overdrawn != nil {
		c.overdrawn()
	}
}

func (c *Conn) dropBuffer() {
	c.stream = wire.Stream{}
	c.shrinkBuffer()
}
