package grpcapi

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/share"
)

// listener wraps each socket in a connection.
type listener struct {
	net.Listener
	server *server
	first  net.Conn // Accepted before gRPC was started.
}

func (l *listener) Accept() (conn net.Conn, err error) {
	if conn, l.first = l.first, nil; conn == nil {
		if conn, err = l.Listener.Accept(); err != nil {
			return nil, err
		}
	}
	c := &connection{
		Conn: conn.(*door.Conn), server: l.server, readTurns: make(chan struct{}, maxReads),
		local: door.AddressOf(conn.LocalAddr()), remote: door.AddressOf(conn.RemoteAddr()),
		intake: intake{uploads: newUploads()},
	}
	c.host = l.server.Book.For(c.local.Addr(), c.remote.Addr()).IP
	c.hostName, c.unsigned = c.host.String(), auth.Unsigned(c.remote.Addr())
	return c, nil
}

// connection is what a socket's calls share. Several clients of one process may use it.
type connection struct {
	*door.Conn
	server        *server
	local, remote netip.AddrPort
	host          netip.AddrPort // The broker's Remoting port, for message ids.
	hostName      string
	unsigned      *auth.Caller  // Who calls without credentials.
	readTurns     chan struct{} // Has an element for each request that is being read.
	// payer is the first caller's account. Until there is one, no request is read.
	payer  atomic.Pointer[share.Holder]
	unsent tab // Replies that gRPC still has.
	output gatherer

	mu      sync.Mutex
	closed  bool
	clients map[string]*client
	passes  map[string]*grpc.ClientConn // To other broker groups, by name.
	intake
}

// peerAddress leads from a call back to its connection.
type peerAddress struct {
	net.Addr
	conn *connection
}

func (c *connection) RemoteAddr() net.Addr { return peerAddress{c.Conn.RemoteAddr(), c} }

func connectionOf(ctx context.Context) *connection {
	p, _ := peer.FromContext(ctx)
	return p.Addr.(peerAddress).conn
}

// Close gives back all that the connection holds, and dismisses its clients.
func (c *connection) Close() error {
	c.mu.Lock()
	c.closed = true
	c.refund(0)
	for _, client := range c.clients {
		c.dismiss(client)
	}
	passes := c.passes
	c.passes = nil
	c.mu.Unlock()
	for _, pass := range passes {
		pass.Close()
	}
	c.unsent.close()
	return c.Conn.Close()
}
