package nameserver

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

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
	ip := func(addr net.Addr) netip.Addr {
		tcp, _ := addr.(*net.TCPAddr)
		return tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	return ip(c.socket.LocalAddr()), ip(c.socket.RemoteAddr())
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
	err := c.socket.SetDeadline(time.Now().Add(callPatience))
	if err == nil {
		_, err = c.socket.Write(request)
	}
	reply := new(wire.Frame)
	for err == nil && !reply.IsReply() {
		err = c.stream.Read(c.socket, reply)
	}
	if err == nil && reply.Code != wire.Success {
		err = refusal{reply.Code, reply.Remark}
	}
	return reply, err
}

// get reads the JSON of a reply's body.
func get[T any](c *caller, code wire.Code, header fields) (value T, err error) {
	reply, err := c.call(code, header, nil)
	if err == nil {
		err = wire.UnmarshalJSON(reply.Body, &value)
	}
	return value, err
}
