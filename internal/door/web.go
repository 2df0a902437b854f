package door

import (
	"context"
	"net"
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
