package door

import (
	"context"
	"net"
	"slices"
	"time"
)

type contextKey struct{}

// WithConn is an http.Server's ConnContext.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	c, _ := conn.(*Conn)
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns the connection of an HTTP request, or nil if no port has let it in.
func From(ctx context.Context) *Conn {
	c, _ := ctx.Value(contextKey{}).(*Conn)
	return c
}

const (
	writeStep     = 256 << 10
	writePatience = 30 * time.Second
)

// steadyWriter lets an answer take as long as it needs, while its reader keeps reading.
type steadyWriter struct{ net.Conn }

func (s steadyWriter) Write(b []byte) (written int, err error) {
	for step := range slices.Chunk(b, writeStep) {
		if err := s.SetWriteDeadline(time.Now().Add(writePatience)); err != nil {
			return written, err
		}
		n, err := s.Conn.Write(step)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
