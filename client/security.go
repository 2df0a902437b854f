package client

import (
	"context"
	"crypto/tls"
	"net"
)

// WithCredentials signs every request with an account's key. Only [WithTLS] keeps
// others from reading a signed request and sending it again.
func WithCredentials(accessKey, secretKey string) Option {
	return func(c *config) { c.accessKey, c.secretKey = accessKey, secretKey }
}

// WithTLS encrypts every connection. Without a ServerName, a server's certificate must
// name the host by which it is reached, which for a broker is the one in its routes.
// A nil configuration trusts the system's authorities.
func WithTLS(configuration *tls.Config) Option {
	return func(c *config) {
		if c.tls = configuration.Clone(); c.tls == nil {
			c.tls = new(tls.Config)
		}
	}
}

// open connects to a server, and returns also the socket under any TLS, whose Close never waits.
func (c *config) open(ctx context.Context, address string) (socket, bare net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if bare, err = c.dial(ctx, "tcp", address); err != nil || c.tls == nil {
		return bare, bare, err
	}
	configuration := c.tls
	if configuration.ServerName == "" {
		configuration = c.tls.Clone()
		configuration.ServerName, _, _ = net.SplitHostPort(address) // It has just been dialled.
	}
	secure := tls.Client(bare, configuration)
	if err := secure.HandshakeContext(ctx); err != nil {
		bare.Close()
		return nil, nil, err
	}
	return secure, bare, nil
}
