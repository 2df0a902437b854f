// Package signed finds out who sends the requests of a Remoting connection, for
// brokers and name servers alike.
package signed

import (
	"net/netip"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/wire"
)

// Authenticator knows the secrets of access keys. A broker is one, and so is an auth.Directory.
type Authenticator interface {
	Authenticate(accessKey string, from netip.Addr, verify func(secret string) bool) (*auth.Caller, error)
}

// Checker is for one connection's reading goroutine. Its zero value is ready.
type Checker struct {
	unsigned *auth.Caller
	// The key that last verified, whose next request costs no allocation.
	caller *auth.Caller
	signer *wire.Signer
}

// Caller verifies a request's signature, if it has one, and returns who has sent it. Whether
// that caller counts, or still does, is for the check of its needs.
func (c *Checker) Caller(keys Authenticator, from netip.Addr, request *wire.Frame) (*auth.Caller, error) {
	accessKey := request.Field(wire.AccessKeyField)
	if accessKey == nil {
		return c.Unsigned(from), nil
	}
	if c.signer != nil && string(accessKey) == c.caller.AccessKey() && c.signer.Verify(request) {
		return c.caller, nil
	}
	var signer *wire.Signer
	caller, err := keys.Authenticate(string(accessKey), from, func(secret string) bool {
		signer = wire.NewSigner(string(accessKey), secret)
		return signer.Verify(request)
	})
	if err == nil {
		c.caller, c.signer = caller, signer
	}
	return caller, err
}

// Unsigned returns the caller of the connection's requests that have no signature, or need none.
func (c *Checker) Unsigned(from netip.Addr) *auth.Caller {
	if c.unsigned == nil {
		c.unsigned = auth.Unsigned(from)
	}
	return c.unsigned
}
