package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/transport"
)

// NameServerConfig is all that a separate name server needs.
type NameServerConfig struct {
	// Address may have port 0, for any free one.
	Address netip.AddrPort
	// Insecure allows an IP beyond loopback.
	Insecure bool
	// WarmUp is how long brokers have to register before routes are guessed. Ours
	// take 5 s to notice a restart, and Apache's 30 s.
	WarmUp time.Duration

	Listen func(network, address string) (net.Listener, error)
	Log    *slog.Logger
}

// NameServer is a running name server without a broker.
type NameServer struct {
	Address netip.AddrPort
	clients *transport.Server
}

// StartNameServer returns once clients and brokers are served.
func StartNameServer(c NameServerConfig) (*NameServer, error) {
	ip := c.Address.Addr()
	if !ip.IsLoopback() && !c.Insecure {
		return nil, fmt.Errorf("refusing to listen on %s: this release has no accounts, so anyone who reaches it could register a broker and draw messages to it; listen on 127.0.0.1, or add --insecure", ip)
	}
	listener, err := c.Listen("tcp", c.Address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by a broker's own name server; stop what listens there, or change --port", c.Address)
	}
	if err != nil {
		return nil, err
	}
	n := &NameServer{netip.AddrPortFrom(ip, addressOf(listener).Port()), transport.NewServer(func(string) {}, c.Log)}
	n.clients.Serve(listener, nameserver.NewRegistry(c.WarmUp, c.Log).Open)
	return n, nil
}

// Close answers the requests that are under way, and stops.
func (n *NameServer) Close() { n.clients.Stop() }
