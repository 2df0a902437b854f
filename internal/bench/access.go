package bench

import (
	"context"
	"net"

	"github.com/apogeemq/apogee/internal/wire"
)

// Access is what servers may demand of the load. Its zero value is unsigned clear text.
type Access struct {
	AccessKey, SecretKey string
	// Dial takes the place of a plain dialer, for TLS.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// signer returns one of its own to each caller, or nil without a key.
func (a Access) signer() *wire.Signer { return wire.NewSigner(a.AccessKey, a.SecretKey) }

// dial opens a connection that the end of ctx closes.
func (a Access) dial(ctx context.Context, address string) (*conn, error) {
	if a.Dial == nil {
		a.Dial = (&net.Dialer{Timeout: patience}).DialContext
	}
	socket, err := a.Dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &conn{socket: socket, signer: a.signer(), detach: context.AfterFunc(ctx, func() { socket.Close() })}, nil
}
