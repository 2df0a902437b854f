package bench

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/apogeemq/apogee/internal/wire"
)

// Access is what servers may demand of the load. Its zero value is unsigned clear text.
type Access struct {
	AccessKey, SecretKey string
	TLS                  *tls.Config
}

// signer returns one of its own to each caller, or nil without a key.
func (a Access) signer() *wire.Signer { return wire.NewSigner(a.AccessKey, a.SecretKey) }

// dial opens a connection that the end of ctx closes.
func (a Access) dial(ctx context.Context, address string) (*conn, error) {
	dialer := &net.Dialer{Timeout: patience}
	open := dialer.DialContext
	if a.TLS != nil {
		open = (&tls.Dialer{NetDialer: dialer, Config: a.TLS}).DialContext
	}
	socket, err := open(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &conn{socket: socket, signer: a.signer(), detach: context.AfterFunc(ctx, func() { socket.Close() })}, nil
}
