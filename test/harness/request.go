package harness

import (
	"context"
	"fmt"
	"net"

	"github.com/apogeemq/apogee/internal/wire"
)

// Fields are the named values of a request.
type Fields map[string]any

// Request makes one request without a body, on a connection of its own, and
// returns the reply whatever its code.
func Request(ctx context.Context, addr string, code wire.Code, fields Fields) (reply wire.Frame, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	request := wire.Begin(nil, wire.Header{Code: code, Version: wire.Version})
	for name, value := range fields {
		request.Text(name, fmt.Sprint(value))
	}
	if _, err := conn.Write(request.End(nil)); err != nil {
		return reply, err
	}
	err = new(wire.Stream).Read(conn, &reply)
	return reply, err
}
