// Package caller makes Remoting requests one at a time, as a broker does of a name
// server and a tool does of a broker. It never retries.
package caller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// patience is how long a server may take to accept a connection, or to answer.
const patience = 10 * time.Second

// Dial opens a connection, as net.Dialer does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Fields are the named values of a request.
type Fields map[string]any

// Conn is a connection for one goroutine.
type Conn struct {
	Socket net.Conn
	// Signer, if set, signs the requests.
	Signer *wire.Signer
	// Serve, if set, takes the server's own requests.
	Serve func(*wire.Frame) error

	stream wire.Stream
	detach func() bool
}

// Connect opens a connection that the end of ctx closes.
func (dial Dial) Connect(ctx context.Context, address string) (*Conn, error) {
	dialling, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := dial(dialling, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &Conn{Socket: socket, detach: context.AfterFunc(ctx, func() { socket.Close() })}, nil
}

// Close drops the connection.
func (c *Conn) Close() {
	c.detach()
	c.Socket.Close()
}

// Refusal is a reply other than success. The connection is still good after one.
type Refusal struct {
	Code   wire.Code
	Remark string
}

func (r Refusal) Error() string { return fmt.Sprintf("refused with code %d: %.500s", r.Code, r.Remark) }

// Refused reports whether err is a Refusal with this code.
func Refused(err error, code wire.Code) bool {
	refusal, is := errors.AsType[Refusal](err)
	return is && refusal.Code == code
}

// Call returns a reply that is valid until the next call.
func (c *Conn) Call(code wire.Code, header Fields, body []byte) (*wire.Frame, error) {
	e := c.Signer.Begin(nil, wire.Header{Code: code, Version: wire.Version})
	for name, value := range header {
		e.Text(name, fmt.Sprint(value))
	}
	request := e.End(body)
	if len(request) > wire.MaxFrameSize {
		return nil, Refusal{wire.SystemError, fmt.Sprintf("the request has %d bytes, more than a server takes; delete topics", len(request))}
	}
	err := c.Socket.SetReadDeadline(time.Now().Add(patience))
	if err == nil {
		err = c.Write(request)
	}
	if err != nil {
		return nil, err
	}
	reply, err := c.AwaitReply()
	if err == nil && reply.Code != wire.Success {
		err = Refusal{reply.Code, reply.Remark}
	}
	return reply, err
}

// Write sends a frame that gets no reply.
func (c *Conn) Write(frame []byte) error {
	err := c.Socket.SetWriteDeadline(time.Now().Add(patience))
	if err == nil {
		_, err = c.Socket.Write(frame)
	}
	return err
}

// AwaitReply serves the server's requests until a reply comes.
func (c *Conn) AwaitReply() (frame *wire.Frame, err error) {
	for frame = new(wire.Frame); err == nil && !frame.IsReply(); {
		if err = c.stream.Read(c.Socket, frame); err == nil && !frame.IsReply() && c.Serve != nil {
			err = c.Serve(frame)
		}
	}
	return frame, err
}

// Get reads the JSON of a reply's body.
func Get[T any](c *Conn, code wire.Code, header Fields) (value T, err error) {
	reply, err := c.Call(code, header, nil)
	if err == nil {
		err = wire.UnmarshalJSON(reply.Body, &value)
	}
	return value, err
}
