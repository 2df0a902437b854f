package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/metrics"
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
	// HTTPPort is 0 for none. It gives metrics to loopback and to Monitors.
	HTTPPort uint16
	Monitors door.Ranges
	// WarmUp is how long brokers have to register before routes are guessed. Ours
	// take 5 s to notice a restart, and Apache's 30 s.
	WarmUp time.Duration

	Listen func(network, address string) (net.Listener, error)
	Log    *slog.Logger
}

// NameServer is a running name server without a broker.
type NameServer struct {
	Address  netip.AddrPort
	clients  *transport.Server
	stopHTTP func() error
}

// StartNameServer returns once clients and brokers are served.
func StartNameServer(c NameServerConfig) (*NameServer, error) {
	counts := metrics.New()
	doors, err := newDoorway(door.Config{Security: c.Security, Closed: func() bool { return true }, Refused: counts.Refused, Log: c.Log}, c.MaxConnections)
	if err != nil {
		return nil, err
	}
	ip := c.Address.Addr()
	trusting, knowsBrokers := ip.IsLoopback() || c.Insecure, doors.KnowsMembers() || len(c.ApacheBrokers) > 0
	if !trusting && !knowsBrokers {
		return nil, fmt.Errorf("refusing to listen on %s: anyone who reaches it could register a broker and draw messages to it; "+
			"give it the brokers' secret with --cluster-secret-file, name them in --apache-brokers, or add --insecure", ip)
	}
	listener, err := c.listen(c.Address.Port(), "--port")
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
	n := &NameServer{Address: netip.AddrPortFrom(ip, addressOf(listener).Port())}
	if c.HTTPPort != 0 {
		web, err := c.listen(c.HTTPPort, "--http-port")
		if err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		n.stopHTTP = serveHTTP(doors.Guard(web, doors.web), c.httpRoutes(doors.Keeper, counts), c.Log)
	}
	n.clients = transport.NewServer(counts.Refused, c.Log)
	n.clients.Serve(doors.Guard(listener, doors.remoting), nameserver.NewRegistry(c.WarmUp, admission, c.Log).Open)
	return n, nil
}

func (c *NameServerConfig) listen(port uint16, flag string) (net.Listener, error) {
	address := netip.AddrPortFrom(c.Address.Addr(), port)
	listener, err := c.Listen("tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use, perhaps by a broker; stop what listens there, or change %s", address, flag)
	}
	return listener, err
}

func (c *NameServerConfig) httpRoutes(keeper *door.Keeper, counts *metrics.Set) http.Handler {
	mux, scrape := http.NewServeMux(), counts.RefusalsHandler(c.Log)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { report(w, true, "") })
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		conn := door.From(r.Context())
		if err := keeper.CheckMode(conn); err != nil {
			counts.Refused("tls")
			http.Error(w, err.Error(), http.StatusForbidden)
		} else if from := door.AddressOf(conn.RemoteAddr()).Addr(); !from.IsLoopback() && !c.Monitors.Contains(from) {
			http.Error(w, fmt.Sprintf("metrics are for loopback; name %s in this name server's --monitors", from), http.StatusForbidden)
		} else {
			scrape.ServeHTTP(w, r)
		}
	})
	return mux
}

// Close answers the requests that are under way, and stops.
func (n *NameServer) Close() {
	n.clients.Stop()
	if n.stopHTTP != nil {
		_ = n.stopHTTP() // It can only fail to close its listener.
	}
}
