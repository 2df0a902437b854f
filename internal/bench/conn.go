package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

// patience is how long a server may stay silent before a run gives up.
const patience = 20 * time.Second

// pollInterval spaces out the questions about what a server does after its reply.
const pollInterval = 20 * time.Millisecond

// fields are the header fields of a request that is off the measured path.
type fields map[string]string

// conn is a connection that one goroutine reads and one writes.
type conn struct {
	socket net.Conn
	stream wire.Stream
	frame  wire.Frame
	signer *wire.Signer // The writer's.
	detach func() bool
}

func (c *conn) close() {
	c.detach()
	c.socket.Close()
}

func (c *conn) write(frames []byte) error {
	_, err := c.socket.Write(frames)
	return err
}

// readReplies waits for a frame, then hands over every reply that came with it.
// Requests from the server are dropped: the ones that we can get are one-way.
func (c *conn) readReplies(handle func(reply *wire.Frame) error) error {
	if err := c.stream.Read(c.socket, &c.frame); err != nil {
		return fmt.Errorf("read from %s: %w", c.socket.RemoteAddr(), err)
	}
	for {
		if c.frame.IsReply() {
			if err := handle(&c.frame); err != nil {
				return err
			}
		}
		if need, err := c.stream.Next(&c.frame); need > 0 || err != nil {
			return err
		}
	}
}

// exchange makes the only request in flight. Its reply is valid until the next read.
func (c *conn) exchange(request []byte) (*wire.Frame, error) {
	err := c.write(request)
	for err == nil {
		if err = c.stream.Read(c.socket, &c.frame); err == nil && c.frame.IsReply() {
			return &c.frame, nil
		}
	}
	return nil, err
}

// call is an exchange that must succeed, and in time.
func (c *conn) call(code wire.Code, header fields, body []byte) (*wire.Frame, error) {
	timeout := time.AfterFunc(patience, func() { _ = c.socket.SetDeadline(time.Now()) })
	defer timeout.Stop()

	request := beginRequest(c.signer, nil, code, 0)
	for name, value := range header {
		request.Text(name, value)
	}
	reply, err := c.exchange(request.End(body))
	if err == nil {
		err = refusal(reply)
	}
	if err != nil {
		return nil, fmt.Errorf("request %d to %s: %w", code, c.socket.RemoteAddr(), err)
	}
	return reply, nil
}

// inRounds writes up to inFlight requests, and reads their replies, in turn. A request's opaque is its number.
func (c *conn) inRounds(
	b *budget, inFlight int, now func() time.Duration, code wire.Code, fill func(*wire.Encoder, int32), handle func(*wire.Frame, time.Duration) error,
) error {
	for requests := []byte(nil); ; requests = requests[:0] {
		began := now()
		first, count := b.take(inFlight, began)
		if count == 0 {
			return nil
		}
		from, to := int32(first), int32(first)+int32(count)
		for number := from; number < to; number++ {
			request := beginRequest(c.signer, requests, code, number)
			fill(&request, number)
			requests = request.End(nil)
		}
		err := c.write(requests)
		for err == nil && count > 0 {
			err = c.readReplies(func(reply *wire.Frame) error {
				if count--; reply.Opaque < from || reply.Opaque >= to {
					return fmt.Errorf("a reply names request %d, which is not in flight", reply.Opaque)
				}
				return handle(reply, now()-began)
			})
		}
		if err != nil {
			return err
		}
	}
}

// callOnce makes one request on a connection of its own, and returns the reply's body.
func (a Access) callOnce(ctx context.Context, address string, code wire.Code, header fields) ([]byte, error) {
	c, err := a.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer c.close()
	reply, err := c.call(code, header, nil)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

func beginRequest(signer *wire.Signer, dst []byte, code wire.Code, opaque int32) wire.Encoder {
	return signer.Begin(dst, wire.Header{Code: code, Version: wire.Version, Opaque: opaque})
}

var errRefused = errors.New("refused")

// refusal returns nil for a reply of success.
func refusal(reply *wire.Frame) error {
	if reply.Code == wire.Success {
		return nil
	}
	return fmt.Errorf("%w with code %d: %s", errRefused, reply.Code, reply.Remark)
}

// retry repeats attempt until it succeeds, for what a server does shortly after its reply.
func retry(ctx context.Context, attempt func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := attempt()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if err := nap.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}
