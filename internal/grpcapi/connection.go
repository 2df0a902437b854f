package grpcapi

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	// maxReads is how many of a connection's requests are read at a time. The others wait in their clients.
	maxReads = 8
	// smallRequest is what a request, or a connection's unfinished ones, may take without counting as bytes in flight.
	smallRequest = 128 << 10

	limitBytesInFlight = "grpc-bytes-in-flight"
)

var errNoRoom = errors.New("too many bytes of unfinished requests")

type listener struct {
	net.Listener
	server *server
	first  net.Conn
}

func (l *listener) Accept() (conn net.Conn, err error) {
	if conn, l.first = l.first, nil; conn == nil {
		if conn, err = l.Listener.Accept(); err != nil {
			return nil, err
		}
	}
	c := &connection{
		Conn: conn.(*door.Conn), server: l.server, reads: make(chan struct{}, maxReads),
		local: door.AddressOf(conn.LocalAddr()), remote: door.AddressOf(conn.RemoteAddr()),
	}
	c.host = l.server.Book.For(c.local.Addr(), c.remote.Addr()).IP
	c.hostName = c.host.String()
	return c, nil
}

// connection is what a socket's calls share. Several clients of one process may use it.
type connection struct {
	*door.Conn
	server        *server
	local, remote netip.AddrPort
	host          netip.AddrPort // The broker's Remoting port, for message ids.
	hostName      string
	reads         chan struct{}

	mu      sync.Mutex
	closed  bool
	clients map[string]*client
	passes  map[string]*grpc.ClientConn // To other broker groups, by name.
	intake
}

// intake estimates the bytes of the requests that have begun to arrive, of which gRPC tells nothing.
type intake struct {
	readers    int
	unfinished int64
	// charged is the part of unfinished that payer has taken. Until there is one, the door has a limit.
	charged int64
	payer   *share.Holder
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

func (c *connection) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unfinished += int64(n)
	if due := c.unfinished - smallRequest - c.charged; due > 0 && c.payer != nil && !c.closed {
		if !c.payer.Take(due) {
			c.server.Broker.Metrics().Refused(limitBytesInFlight)
			return 0, errNoRoom
		}
		c.charged += due
	}
	return n, err
}

// read receives a call's one request.
func (c *connection) read(stream grpc.ServerStream, r *request, tenant string) error {
	c.mu.Lock()
	if c.readers++; c.payer == nil {
		c.payer = c.server.bytesInFlight.Of(tenant)
	}
	c.mu.Unlock()
	defer c.finishRead(r)
	select {
	case c.reads <- struct{}{}:
		defer func() { <-c.reads }()
		return stream.RecvMsg(r)
	case <-stream.Context().Done():
		return stream.Context().Err()
	}
}

func (c *connection) finishRead(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readers--; c.readers == 0 {
		c.unfinished = 0 // The rest was headers and pings.
	}
	c.unfinished = max(c.unfinished-int64(r.size), 0)
	c.refund(max(c.unfinished-smallRequest, 0))
}

func (c *connection) refund(downTo int64) {
	if c.charged > downTo {
		c.payer.Return(c.charged - downTo)
		c.charged = downTo
	}
}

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
	return c.Conn.Close()
}
