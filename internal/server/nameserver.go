package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/transport"
)

// NameServerConfig is all that a separate name server needs.
type NameServerConfig struct {
	// Address may have port 0, for any free one.
	Address netip.AddrPort
	// Insecure treats an IP beyond loopback as if it were loopback.
	Insecure bool
	Security door.Security
	// ApacheBrokers may register without proof, and Clients may ask without credentials.
	ApacheBrokers, Clients door.Ranges
	MaxConnections         int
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
	uncounted := func(string) {} // It has no HTTP port for metrics, and logs its refusals.
	doors, err := newDoorway(door.Config{Security: c.Security, Closed: func() bool { return true }, Refused: uncounted, Log: c.Log}, c.MaxConnections)
	if err != nil {
		return nil, err
	}
	ip := c.Address.Addr()
	trusting, knowsBrokers := ip.IsLoopback() || c.Insecure, doors.KnowsMembers() || len(c.ApacheBrokers) > 0
	if !trusting && !knowsBrokers {
		return nil, fmt.Errorf("refusing to listen on %s: anyone who reaches it could register a broker and draw messages to it; "+
			"give it the brokers' secret with --cluster-secret-file, name them in --apache-brokers, or add --insecure", ip)
	}
	listener, err := c.Listen("tcp", c.Address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by a broker's own name server; stop what listens there, or change --port", c.Address)
	}
	if err != nil {
		return nil, err
	}
	doors.remoting.Admit = func(conn *door.Conn) error {
		// Its first request may be a registration of more bytes than a stranger has.
		if c.ApacheBrokers.Contains(door.AddressOf(conn.RemoteAddr()).Addr()) {
			return conn.Identify("")
		}
		return nil
	}
	admission := nameserver.Admission{AnyBroker: !knowsBrokers, Brokers: c.ApacheBrokers, AnyClient: trusting, Clients: c.Clients}
	n := &NameServer{netip.AddrPortFrom(ip, addressOf(listener).Port()), transport.NewServer(uncounted, c.Log)}
	n.clients.Serve(doors.Guard(listener, doors.remoting), nameserver.NewRegistry(c.WarmUp, admission, c.Log).Open)
	return n, nil
}

// Close answers the requests that are under way, and stops.
func (n *NameServer) Close() { n.clients.Stop() }
