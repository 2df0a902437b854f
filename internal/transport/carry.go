package transport

import (
	"net"
	"net/netip"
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
