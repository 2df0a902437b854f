package grpcapi

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	// maxReads is how many of a connection's requests are read at a time. The others wait in their clients.
	maxReads = 8
	// smallRequest divides small amounts from large ones. A connection's unfinished requests count beyond it.
	smallRequest = 128 << 10

	// uploadPatience is how long a connection may hold bytes in flight without finishing smallRequest of requests.
	uploadPatience = 30 * time.Second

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
	unsigned      *auth.Caller // Who calls without credentials.
	reads         chan struct{}
	// payer is the first caller's account. Until there is one, no request is read.
	payer  atomic.Pointer[share.Holder]
	unsent tab // Replies that gRPC still has.

	mu      sync.Mutex
	closed  bool
	clients map[string]*client
	passes  map[string]*grpc.ClientConn // To other broker groups, by name.
	intake
}

// intake estimates the bytes of the requests that are arriving, or wait for their turn to be read.
type intake struct {
	uploads    uploads
	readers    int
	unfinished int64
	// charged is the part of unfinished that counts as bytes in flight.
	charged int64
	// progress is the bytes of the requests that have finished since the deadline was set.
	progress int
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
	c.unfinished += c.uploads.read(b[:n])
	due, payer := c.unfinished-smallRequest-c.charged, c.payer.Load()
	if due <= 0 || payer == nil || c.closed {
		return n, err
	}
	if !payer.Take(due) {
		c.server.Broker.Metrics().Refused(limitBytesInFlight)
		return 0, errNoRoom
	}
	if c.charged += due; c.charged == due {
		c.readUntil(time.Now().Add(uploadPatience))
	}
	return n, err
}

func (c *connection) Write(b []byte) (int, error) {
	c.mu.Lock()
	c.uploads.written(b)
	c.mu.Unlock()
	return c.Conn.Write(b)
}

func (c *connection) readUntil(deadline time.Time) {
	c.progress = 0
	_ = c.SetReadDeadline(deadline) // It fails only if the next read will.
}

// read receives a call's one request.
func (c *connection) read(stream grpc.ServerStream, r *request) error {
	c.mu.Lock()
	c.readers++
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
		c.unfinished = 0 // No whole request waits.
	}
	c.unfinished = max(c.unfinished-int64(messagePrefixSize+r.size), c.uploads.bytes)
	if c.charged == 0 {
		return
	}
	if c.refund(max(c.unfinished-smallRequest, 0)); c.charged == 0 {
		c.readUntil(time.Time{})
	} else if c.progress += r.size; c.progress > smallRequest {
		c.readUntil(time.Now().Add(uploadPatience))
	}
}

func (c *connection) refund(downTo int64) {
	if c.charged > downTo {
		c.payer.Load().Return(c.charged - downTo)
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
	c.unsent.close()
	return c.Conn.Close()
}
