// Package door stands between every port and the protocol behind it. It reads a
// balancer's PROXY header, tells TLS from clear text, recognises the cluster's own
// members, and limits what connections may take before they have shown an account.
package door

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// Mode says how much TLS a port demands.
type Mode string

// The modes. The first two have RocketMQ's names.
const (
	Permissive Mode = "permissive"
	Enforcing  Mode = "enforcing"
	Mutual     Mode = "mutual"
)

// Ranges are sets of addresses.
type Ranges []netip.Prefix

// Contains reports whether one of the ranges has an address.
func (r Ranges) Contains(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	return slices.ContainsFunc(r, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// Security says how a process proves itself, and whom it believes. Its zero value
// serves clear text and TLS with a certificate of its own making. The files are read
// again when they change.
type Security struct {
	Mode Mode
	// CertFile and KeyFile are shown to clients and to the servers that we call.
	CertFile, KeyFile string
	// CAFile vouches for clients in the Mutual mode, and for the servers that we call.
	CAFile string

	// Members share the secret in SecretFile or Secret, or have certificates from ClusterCAFile.
	SecretFile, Secret, ClusterCAFile string

	// Balancers begin each connection with a PROXY header. Nobody else's is believed.
	Balancers Ranges
}

func (s *Security) validate() error {
	switch {
	case (s.CertFile == "") != (s.KeyFile == ""):
		return errors.New("--tls-cert and --tls-key belong together; give both")
	case s.Mode == Mutual && s.CAFile == "":
		return errors.New("--tls-mode mutual needs --tls-ca, the authority that signs the clients' certificates")
	case s.SecretFile != "" && s.Secret != "":
		return fmt.Errorf("both --cluster-secret-file and %s are set; keep one", SecretVariable)
	case s.ClusterCAFile != "" && (s.SecretFile != "" || s.Secret != ""):
		return errors.New("members prove themselves by a cluster secret or by --cluster-ca; keep one")
	case s.ClusterCAFile != "" && s.Mode == Mutual && s.ClusterCAFile == s.CAFile:
		return errors.New("with one authority as --cluster-ca and --tls-ca, every client would be a member; give the members their own")
	case s.ClusterCAFile != "" && s.CertFile == "":
		return errors.New("--cluster-ca needs --tls-cert and --tls-key, a certificate that this authority has signed")
	}
	return nil
}

// Dial opens a connection, as net.Dialer does.
type Dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Config is all that a Keeper needs.
type Config struct {
	Security
	// Closed reports whether clients must show an account.
	Closed func() bool
	// Refused counts a refusal by a limit.
	Refused func(limit string)
	Dial    Dial
	Log     *slog.Logger
}

// Keeper guards the ports of one process, and opens its connections to others.
type Keeper struct {
	config     Config
	complaints rate.Sometimes

	certificate func() (*tls.Certificate, error)
	authorities *watched[authorities] // Nil for the system's.
	membership  func() *membership    // Nil if members have no way to prove themselves.
}

// NewKeeper fails if a file cannot be used.
func NewKeeper(c Config) (*Keeper, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	k := &Keeper{config: c, complaints: rate.Sometimes{First: 20, Interval: time.Second}}
	if err := k.loadCertificates(); err != nil {
		return nil, err
	}
	return k, k.loadMembership()
}

// complain logs what strangers can cause, at a rate that they cannot raise.
func (k *Keeper) complain(client net.Addr, reason error) {
	k.complaints.Do(func() {
		k.config.Log.Warn("refusing a connection", "client", client.String(), "reason", reason.Error())
	})
}

// The reasons why a connection is not secure enough.
var (
	ErrClearText     = errors.New("this server accepts only TLS; turn TLS on in the client")
	ErrNoCertificate = errors.New("this server demands a client certificate; give the client one")
)

func (k *Keeper) enforces() bool { return k.config.Mode == Enforcing || k.config.Mode == Mutual }

// CheckMode says why a connection does not meet the TLS mode.
func (k *Keeper) CheckMode(c *Conn) error {
	switch {
	case c.byMember:
	case c.tls == nil && k.enforces():
		return ErrClearText
	case k.config.Mode == Mutual && len(c.tls.VerifiedChains) == 0:
		return ErrNoCertificate
	}
	return nil
}

// Dial opens a connection as a client would, with TLS if this process demands it of its own.
func (k *Keeper) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !k.enforces() {
		return k.config.Dial(ctx, network, address)
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{ServerName: host}
	if k.authorities != nil {
		config.RootCAs = k.authorities.get()
	}
	if k.config.CertFile != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return k.certificate() }
	}
	return k.dialWith(ctx, network, address, config, "check its certificate and --tls-ca")
}

func (k *Keeper) dialWith(ctx context.Context, network, address string, config *tls.Config, cure string) (net.Conn, error) {
	socket, err := k.config.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, fmt.Errorf("no TLS with %s: %w; %s", address, err, cure)
	}
	return abrupt{secure}, nil
}

// abrupt closes without TLS's farewell, which waits 5 s for a peer that does not read.
// All our protocols notice a message that is cut short by themselves.
type abrupt struct{ *tls.Conn }

func (a abrupt) Close() error { return a.NetConn().Close() }
