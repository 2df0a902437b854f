package grpcapi

import (
	"errors"
	"time"

	"google.golang.org/grpc"
)

const (
	// maxReads is how many of a connection's requests are read at a time. The others wait in their clients.
	maxReads = 8
	// uploadPatience is how long a connection may hold bytes in flight without finishing smallRequest of requests.
	uploadPatience = 30 * time.Second
)

var errNoRoom = errors.New("too many bytes of unfinished requests")

// intake estimates the bytes of the requests that are arriving, or wait for their turn to be read.
// What a connection has of them beyond smallRequest counts as bytes in flight.
type intake struct {
	uploads uploads
	// readers are the calls that have not got their request yet.
	readers    int
	unfinished int64
	// charged is the part of unfinished that counts as bytes in flight.
	charged int64
	// progress is the bytes of the requests that have finished since the deadline was set.
	progress int
}

// Read counts what gRPC is about to keep, and fails if there is no room for that.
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
	if c.charged += due; c.charged == due { // The first charge starts the clock.
		c.readUntil(time.Now().Add(uploadPatience))
	}
	return n, err
}

// Write watches for resets, since gRPC drops the bytes of such a call.
func (c *connection) Write(b []byte) (int, error) {
	c.mu.Lock()
	c.uploads.written(b)
	isWithinFrame := c.uploads.out.have > 0
	c.mu.Unlock()
	return c.output.write(c.Conn, b, isWithinFrame)
}

func (c *connection) readUntil(deadline time.Time) {
	c.progress = 0
	_ = c.SetReadDeadline(deadline) // It fails only if the next read will.
}

// readRequest receives a call's one request.
func (c *connection) readRequest(stream grpc.ServerStream, r *request) error {
	c.mu.Lock()
	c.readers++
	c.mu.Unlock()
	defer c.finishRead(r)
	select {
	case c.readTurns <- struct{}{}:
		defer func() { <-c.readTurns }()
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
