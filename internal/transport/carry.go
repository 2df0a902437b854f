package transport

import (
	"net"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// Adopt serves a connection that the caller has dialled, and whose session gets
// replies. It may not follow Stop.
func (s *Server) Adopt(socket net.Conn, open func(*Conn) Session) {
	c := newConn(s, socket)
	c.dialled = true
	s.start(c, func() { c.serveFrames(open(c)) })
}

// ReserveSocket reports whether the session may keep a second socket open from now on.
// That counts against the limit on connections, which keeps descriptors free for the log.
func (c *Conn) ReserveSocket() bool { return c.seat == nil || c.seat.Double() }

// Represent makes the connection stand for a client of another member. It is for
// Session.Handle, before anything else has seen the connection.
func (c *Conn) Represent(local, remote, reached netip.AddrPort) {
	c.server.mu.Lock() // The server's watch names clients.
	defer c.server.mu.Unlock()
	c.Local, c.Remote, c.Reached = local, remote, reached
}

// OnWake sets what Wake runs. It is for the function that opens a session.
func (c *Conn) OnWake(f func()) { c.onWake = f }

// Wake has the reading goroutine run the function of OnWake between two requests,
// even if the client is silent. It may be called from any goroutine, and never blocks.
func (c *Conn) Wake() {
	c.woken.Store(true)
	c.interruptRead()
}

// HangUp stops the session, sends the replies that are under way and closes. Like
// Close it says that the outcome of unanswered requests is unknown, but it leaves
// fewer of them. It may be called from any goroutine, and never blocks.
func (c *Conn) HangUp() {
	if !c.hangingUp.Swap(true) {
		c.interruptRead()
	}
}

// Flush sends off the replies gathered so far. It is for Session.Handle, before it waits.
func (c *Conn) Flush() { c.settle() }

// AwaitTaker is for a goroutine that passes on replies made elsewhere. It waits until
// the client and the server can take one of this size, or the connection is closed.
func (c *Conn) AwaitTaker(size int) {
	if c.Congested() {
		c.waitUntil(func() bool { return !c.Congested() })
	}
	for !c.HasRoom(size) && !c.isClosed() {
		time.Sleep(roomPoll)
	}
}

// WithoutRefusal runs the handler of a request that may have been carried out before.
// If that refuses it through Answer, the connection hangs up instead.
func (c *Conn) WithoutRefusal(request wire.Header, handle func()) {
	c.unrefusable.Store(&request)
	defer c.unrefusable.Store(nil)
	handle()
}
