package transport

import (
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// SequenceIdleLimit is Kafka's. Its clients say nothing while they have nothing to do.
const SequenceIdleLimit = 10 * time.Minute

// OrderedSession handles the requests of a Sequence, on its reading goroutine. A
// request is a size of four bytes, and as many bytes after it.
type OrderedSession interface {
	// Limit returns the size of the largest request that it takes now, at most MaxRequest.
	Limit() int
	// Handle takes a request without its size, and may not keep its bytes. An error
	// ends the connection, after the replies to earlier requests.
	Handle(request []byte) error
	ending
}

// MaxRequest fits the largest buffer.
const MaxRequest = wire.MaxFrameSize - wire.LengthSize

// Sequence is a connection whose replies leave in the order of its requests. It
// shares all limits with the server's other connections.
type Sequence struct {
	*Conn
	turns turns

	// look is set while a request is parked.
	look        func() (answered bool)
	parked      atomic.Bool // The same, for the server's watch.
	interrupted chan struct{}
}

// ServeInOrder is Serve for Sequences.
func (s *Server) ServeInOrder(listener net.Listener, open func(*Sequence) OrderedSession) {
	s.accept(listener, func(c *Conn) {
		q := &Sequence{Conn: c, interrupted: make(chan struct{}, 1)}
		c.sequence = q
		s.start(c, func() {
			session := open(q)
			c.serve(session, func() error { return q.readLoop(session) })
		})
	})
}

func (c *Conn) idleLimit() time.Duration {
	switch {
	case c.sequence == nil:
		return IdleLimit
	case c.sequence.parked.Load():
		return math.MaxInt64
	}
	return SequenceIdleLimit
}

// Park leaves the request that is being handled unanswered, and those behind it
// unread. After each Wake, and once when the server stops, the reading goroutine
// calls look, until that has replied.
func (q *Sequence) Park(look func() (answered bool)) {
	q.look = look
	q.parked.Store(true)
}

// readLoop, like that of a Conn, lets the requests of one read share a sync and a write.
func (q *Sequence) readLoop(session OrderedSession) error {
	q.woken.Store(true) // It runs a second time after Stop.
	for !q.isClosed() {
		if q.look != nil && q.woken.Swap(false) && q.look() {
			q.look = nil
			q.parked.Store(false)
			q.sendingSince.Store(0)
			q.lastRead.Store(q.server.beat.Load())
		}
		var err error
		if q.look != nil {
			err = q.awaitWake()
		} else {
			err = q.next(session)
		}
		if err != nil {
			return err
		}
	}
	return net.ErrClosed
}

func (q *Sequence) next(session OrderedSession) error {
	unread, need := q.stream.Unread(), wire.LengthSize
	if len(unread) >= need {
		size := binary.BigEndian.Uint32(unread)
		if int64(size) > int64(session.Limit()) {
			return q.end(fmt.Errorf("%w: a request of %d bytes, where the limit is %d", wire.ErrMalformed, size, session.Limit()))
		}
		need += int(size)
	}
	if len(unread) < need {
		q.settle()
		return q.readMore(need)
	}
	q.stream.Skip(need)
	q.frameStart = 0
	if err := session.Handle(unread[wire.LengthSize:need]); err != nil {
		return q.end(err)
	}
	if q.backlog.Load() >= writeAt {
		q.settle()
		q.waitUntil(func() bool { return q.backlog.Load() < maxBacklog })
	}
	return nil
}

// end has the connection closed gently, so that the client gets the replies so far.
func (q *Sequence) end(reason error) error {
	q.hangingUp.Store(true)
	return reason
}

// awaitWake reads while nothing is left over, to notice a client that has gone.
func (q *Sequence) awaitWake() error {
	q.settle()
	switch left := q.stream.Buffered(); {
	case left == 0:
		return q.readMore(wire.LengthSize)
	case q.stopping() && q.lastCall.IsZero():
		return errStopping
	case q.stopping():
		return net.ErrClosed
	case left <= ownBufferSize:
		q.useOwnBuffer()
	default:
		// It holds memory that others may need, like a frame that never ends.
		q.sendingSince.CompareAndSwap(0, q.server.beat.Load())
	}
	select {
	case <-q.interrupted:
	case <-q.closed:
	}
	return nil
}
