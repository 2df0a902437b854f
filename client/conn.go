package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	dialTimeout = 2 * time.Second
	// maxUnwritten bounds what waits for a server that does not read.
	maxUnwritten = 64 << 20
)

// An exchange is a request and what becomes of its reply. Neither method may block.
type exchange interface {
	// encode appends the request, completing h. It runs under the connection's lock.
	encode(dst []byte, h wire.Header, signer *wire.Signer) []byte
	// finish is called once, with an error or else a reply that is valid during
	// the call. A one-way request has neither once it has been written.
	finish(reply *wire.Frame, err error)
}

// patience says how long to wait for a reply.
type patience struct {
	limit time.Duration
	// stall is how long the server may answer nothing at all. While it works through
	// a backlog, giving up and sending again would only add to that.
	stall  time.Duration
	held   bool // The server may take all of limit and be well.
	oneWay bool
}

type waiter struct {
	exchange
	patience
	since int    // In beats.
	write uint64 // The number of the write that carries it.
}

// conn multiplexes requests on one socket. It takes them while it is still
// dialling, so starting one never blocks, and all that are started during a
// write share the next.
type conn struct {
	peer    *peer
	address string
	ctx     context.Context // Ends with the connection.
	cancel  context.CancelCauseFunc
	wake    chan struct{}
	closed  atomic.Bool
	heard   atomic.Bool // Since the last beat.
	open    atomic.Bool // The server has answered at least once.

	mu      sync.Mutex
	out     outbox
	signer  *wire.Signer // Nil without credentials.
	writes  uint64       // How many have begun.
	opaque  int32
	waiting map[int32]waiter
	beat    int
	served  int // The beat of the last reply that was not held.
	written int // The size of the last write.
	retired bool
}

func newConn(p *peer, address string) *conn {
	c := &conn{peer: p, address: address, wake: make(chan struct{}, 1), waiting: map[int32]waiter{}}
	c.signer = wire.NewSigner(p.client.accessKey, p.client.secretKey)
	c.ctx, c.cancel = context.WithCancelCause(p.client.ctx)
	return c
}

var errCongested = errors.New("it does not read what was sent before")

// start queues a request. After an error nothing was sent and finish is not called.
func (c *conn) start(x exchange, p patience) (opaque int32, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
		return 0, c.describe(context.Cause(c.ctx))
	case c.out.size > maxUnwritten:
		return 0, c.describe(errCongested)
	}
	c.opaque++
	h := wire.Header{Encoding: wire.Binary, Language: wire.GoLanguage, Version: wire.Version, Opaque: c.opaque}
	if p.oneWay {
		h.Flags, c.out.oneWay = wire.FlagOneWay, append(c.out.oneWay, c.opaque)
	}
	c.waiting[c.opaque] = waiter{x, p, c.beat, c.writes + 1}
	c.queue(func(dst []byte) []byte { return x.encode(dst, h, c.signer) })
	return c.opaque, nil
}

// queue needs c.mu.
func (c *conn) queue(encode func(dst []byte) []byte) {
	if c.out.size == 0 {
		nap.Wake(c.wake)
	}
	c.out.add(&c.peer.client.chunks, encode)
}

// take removes a waiter. Whoever gets it finishes it.
func (c *conn) take(opaque int32) (x exchange, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w, found := c.waiting[opaque]
	delete(c.waiting, opaque)
	return w.exchange, found
}

func (c *conn) takeAnswered(opaque int32) (x exchange, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w, found := c.waiting[opaque]
	delete(c.waiting, opaque)
	if found && !w.held {
		c.served = c.beat
	}
	return w.exchange, found
}

func (c *conn) describe(cause error) error {
	if errors.Is(cause, ErrClosed) {
		return cause
	}
	// The cause is flattened, so that a dial's deadline is not taken for the caller's.
	return fmt.Errorf("%s at %s is %w: %s", c.peer.name, c.address, ErrUnavailable, cause.Error())
}

// run lasts as long as the connection, and finishes every request that it took.
func (c *conn) run() {
	var parts sync.WaitGroup
	parts.Go(c.watch)
	socket, bare, err := c.peer.client.open(c.ctx, c.address)
	if err != nil {
		c.cancel(err)
	} else {
		parts.Go(func() { c.cancel(c.readLoop(socket)) })
		parts.Go(func() { c.writeLoop(socket) })
		<-c.ctx.Done()
		bare.Close()
	}
	c.closed.Store(true)
	parts.Wait()
	c.peer.lost(c)

	c.mu.Lock()
	left, writes := c.waiting, c.writes
	c.waiting, c.out = nil, outbox{}
	c.mu.Unlock()
	err = c.describe(context.Cause(c.ctx))
	for _, w := range left {
		if w.write <= writes {
			w.finish(nil, inDoubt(err))
		} else {
			w.finish(nil, err)
		}
	}
}

func (c *conn) writeLoop(socket net.Conn) {
	var out outbox
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.wake:
		}
		// Senders that are ready to run get their requests into this write.
		runtime.Gosched()
		c.mu.Lock()
		out, c.out = c.out, out
		c.writes, c.written = c.writes+1, out.size
		c.mu.Unlock()
		if err := out.writeTo(socket, &c.peer.client.chunks); err != nil {
			// The reader first gets a moment for the replies that a stopping server left.
			_ = nap.For(c.ctx, beatLength)
			c.cancel(err)
			return
		}
		for _, opaque := range out.oneWay {
			if x, found := c.take(opaque); found {
				x.finish(nil, nil)
			}
		}
		out.reset()
	}
}

func (c *conn) readLoop(socket net.Conn) error {
	var frame wire.Frame
	for in := newInbox(socket, &c.heard); ; {
		if err := in.read(&frame); err != nil {
			return err
		}
		if !c.open.Load() {
			c.open.Store(true)
		}
		if !frame.IsReply() {
			c.peer.client.serve(c, &frame)
		} else if x, found := c.takeAnswered(frame.Opaque); found {
			if frame.Code == wire.ServiceNotAvailable || frame.Code == wire.GoAway {
				c.peer.suspect()
			}
			x.finish(&frame, nil)
		}
	}
}
