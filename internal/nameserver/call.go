package nameserver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/wire"
)

// callPatience is how long a name server may take to accept a connection, or to answer.
const callPatience = 10 * time.Second

// Dial opens a connection, as net.Dialer does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

type fields map[string]any

// caller makes one request at a time of a name server.
type caller struct {
	socket net.Conn
	stream wire.Stream
	detach func() bool
	// serve, if set, takes the name server's own requests.
	serve func(*wire.Frame) error
}

// connect opens a connection that the end of ctx closes.
func (dial Dial) connect(ctx context.Context, address string) (*caller, error) {
	dialling, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	socket, err := dial(dialling, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &caller{socket: socket, detach: context.AfterFunc(ctx, func() { socket.Close() })}, nil
}

func (c *caller) close() {
	c.detach()
	c.socket.Close()
}

func (c *caller) ends() (local, remote netip.Addr) {
	return door.AddressOf(c.socket.LocalAddr()).Addr().WithZone(""), door.AddressOf(c.socket.RemoteAddr()).Addr().WithZone("")
}

// refusal is a reply other than success. The connection is still good after one.
type refusal struct {
	code   wire.Code
	remark string
}

func (r refusal) Error() string { return fmt.Sprintf("refused with code %d: %.500s", r.code, r.remark) }

// call returns a reply that is valid until the next call.
func (c *caller) call(code wire.Code, header fields, body []byte) (*wire.Frame, error) {
	e := wire.Begin(nil, wire.Header{Code: code, Version: wire.Version})
	for name, value := range header {
		e.Text(name, fmt.Sprint(value))
	}
	request := e.End(body)
	if len(request) > wire.MaxFrameSize {
		return nil, refusal{wire.SystemError, fmt.Sprintf("the request has %d bytes, more than a name server takes; delete topics", len(request))}
	}
	err := c.socket.SetReadDeadline(time.Now().Add(callPatience))
	if err == nil {
		err = c.write(request)
	}
	if err != nil {
		return nil, err
	}
	reply, err := c.awaitReply()
	if err == nil && reply.Code != wire.Success {
		err = refusal{reply.Code, reply.Remark}
	}
	return reply, err
}

func (c *caller) write(frame []byte) error {
	err := c.socket.SetWriteDeadline(time.Now().Add(callPatience))
	if err == nil {
		_, err = c.socket.Write(frame)
	}
	return err
}

func (c *caller) awaitReply() (frame *wire.Frame, err error) {
	for frame = new(wire.Frame); err == nil && !frame.IsReply(); {
		if err = c.stream.Read(c.socket, frame); err == nil && !frame.IsReply() && c.serve != nil {
			err = c.serve(frame)
		}
	}
	return frame, err
}

// get reads the JSON of a reply's body.
func get[T any](c *caller, code wire.Code, header fields) (value T, err error) {
	reply, err := c.call(code, header, nil)
	if err == nil {
		err = wire.UnmarshalJSON(reply.Body, &value)
	}
	return value, err
}
