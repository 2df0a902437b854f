package transport

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/wire"
)

// linger is how long a stopping server goes on reading requests, and then how
// long it waits for a client to close its end.
const linger = 100 * time.Millisecond

// Conn is a client's connection.
type Conn struct {
	// Local and Remote are its two ends.
	Local, Remote netip.AddrPort
	// Reached is set if another member carries the connection here. It is the broker's
	// address as the client knows it.
	Reached netip.AddrPort

	server *Server
	socket net.Conn
	seat   *door.Conn // The socket, if a door has let it in.
	closed chan struct{}
	close  sync.Once
	// lastCall is when reading ends, once the server is stopping.
	lastCall time.Time
	// hangingUp stops this connection as if the server were stopping.
	hangingUp atomic.Bool
	// dialled connections carry our requests, so they read however much is unwritten.
	dialled    bool
	sequence   *Sequence // Nil for Remoting.
	woken      atomic.Bool
	onWake     func()
	party      atomic.Pointer[party]
	identified atomic.Bool
	onIdentify func(account string)
	// unrefusable is the request of WithoutRefusal.
	unrefusable atomic.Pointer[wire.Header]

	input
	output

	// Beats, for the server's watch. The last two are 0 unless we wait for the client.
	lastRead, lastWrite, sendingSince, writingSince atomic.Int64
}

func newConn(s *Server, socket net.Conn) *Conn {
	c := &Conn{Local: door.AddressOf(socket.LocalAddr()), Remote: door.AddressOf(socket.RemoteAddr()), server: s, socket: socket, closed: make(chan struct{})}
	c.work.L, c.progress.L = &c.mu, &c.mu
	c.lastRead.Store(s.beat.Load())
	c.party.Store(s.anyone)
	if c.seat, _ = socket.(*door.Conn); c.seat != nil && c.seat.IsStranger() {
		c.party.Store(s.strangers)
	}
	return c
}

func (c *Conn) serveFrames(session Session) {
	c.serve(session, func() error { return c.readLoop(session) })
}

func (c *Conn) serve(session ending, readLoop func() error) {
	var writer sync.WaitGroup
	writer.Go(c.writeLoop)

	err := readLoop()
	if errors.Is(err, errStopping) {
		session.Stop()
		c.lastCall = time.Now().Add(linger)
		err = readLoop()
	}
	c.dropBuffer()
	session.Close()
	c.settle()
	c.waitUntil(func() bool { return c.backlog.Load() == 0 && c.commits == 0 })
	if errors.Is(err, wire.ErrMalformed) {
		c.drop("malformed", err.Error())
	}
	if c.stopping() {
		c.sayGoodbye()
	}
	c.Close()
	writer.Wait()
}

// readLoop handles all the frames that one read brings before it writes or asks
// for a sync, so pipelined requests share both.
func (c *Conn) readLoop(session Session) error {
	var frame wire.Frame
	for {
		need, err := c.stream.Next(&frame)
		switch {
		case err != nil:
			return err
		case need == 0:
			c.frameStart = 0
			session.Handle(&frame)
			if c.backlog.Load() >= writeAt && !c.dialled {
				c.settle()
				c.waitUntil(func() bool { return c.backlog.Load() < maxBacklog })
			}
			continue
		}
		// Stale slices would keep a returned buffer alive.
		clear(frame.Fields[:cap(frame.Fields)])
		frame.Body = nil
		if c.woken.Load() {
			c.woken.Store(false)
			c.onWake()
		}
		if !c.dialled {
			c.settle()
		}
		if err := c.readMore(need); err != nil {
			return err
		}
	}
}

var errStopping = errors.New("the server is stopping")

func (c *Conn) stopping() bool { return c.server.stopping.Load() || c.hangingUp.Load() }

func (c *Conn) readMore(need int) error {
	if c.stopping() {
		if c.lastCall.IsZero() {
			return errStopping
		}
		if err := c.socket.SetReadDeadline(c.lastCall); err != nil {
			return err
		}
	}
	err := c.fill(need)
	if !errors.Is(err, os.ErrDeadlineExceeded) || !c.lastCall.IsZero() && !time.Now().Before(c.lastCall) {
		return err
	}
	c.shrinkBuffer()
	return c.socket.SetReadDeadline(time.Time{})
}

// sayGoodbye closes our end first. Closing with requests unread would reset the
// connection, and the client could lose replies that we have written.
func (c *Conn) sayGoodbye() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(linger))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *Conn) drop(limit, reason string) {
	c.Refused(limit)
	c.server.complain("closing a connection", "client", c.Remote.String(), "reason", reason)
	c.Close()
}

// Close ends the connection at once. It tells the client that the outcome of its
// unanswered requests is unknown.
func (c *Conn) Close() {
	c.close.Do(func() {
		close(c.closed)
		c.socket.Close()
		c.discardOutput()
	})
}

func (c *Conn) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}
