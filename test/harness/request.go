package harness

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// Fields are the named values of a request.
type Fields map[string]any

// Conn is a bare Remoting connection, for one goroutine. It never retries.
type Conn struct {
	socket net.Conn
	stream wire.Stream
	opaque int32
}

// Dial connects to a broker or a name server.
func Dial(ctx context.Context, addr string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Conn{socket: socket}, nil
}

// Close drops the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// Call returns the reply to a request whatever its code, and skips the server's own
// requests. The reply holds until the next call. If ctx ends, so does the connection.
func (c *Conn) Call(ctx context.Context, code wire.Code, fields Fields, body []byte) (wire.Frame, error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	c.opaque++
	request := wire.Begin(nil, wire.Header{Code: code, Version: wire.Version, Opaque: c.opaque})
	for name, value := range fields {
		request.Text(name, fmt.Sprint(value))
	}
	if _, err := c.socket.Write(request.End(body)); err != nil {
		return wire.Frame{}, err
	}
	return c.Await(ctx, wire.Header.IsReply)
}

// Await skips frames until one is wanted.
func (c *Conn) Await(ctx context.Context, wanted func(wire.Header) bool) (frame wire.Frame, err error) {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	for {
		if err := c.stream.Read(c.socket, &frame); err != nil || wanted(frame.Header) {
			return frame, err
		}
	}
}

// Message is what Send sends. ID is its unique id, and Properties are names and values in turn.
type Message struct {
	Topic, ID, Body string
	Queue           int
	Properties      []string
}

// ProducerGroup is the group of Send.
const ProducerGroup = "senders"

// Send is Call for one message.
func (c *Conn) Send(ctx context.Context, m Message) (wire.Frame, error) {
	properties := message.Properties{}.With(message.PropertyUniqueID, m.ID)
	for i := 0; i < len(m.Properties); i += 2 {
		properties = properties.With(m.Properties[i], m.Properties[i+1])
	}
	return c.Call(ctx, wire.SendMessageV2, Fields{
		"a": ProducerGroup, "b": m.Topic, "c": "TBW102", "d": 4, "e": m.Queue, "f": 0, "g": time.Now().UnixMilli(), "h": 0, "i": string(properties),
	}, []byte(m.Body))
}

// Request makes one request without a body, on a connection of its own, and
// returns the reply whatever its code.
func Request(ctx context.Context, addr string, code wire.Code, fields Fields) (wire.Frame, error) {
	conn, err := Dial(ctx, addr)
	if err != nil {
		return wire.Frame{}, err
	}
	defer conn.Close()
	return conn.Call(ctx, code, fields, nil)
}
