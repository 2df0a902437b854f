package door

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Members prove themselves to each other in a TLS 1.3 handshake, on any port. With a
// secret, both sides derive the same signing key from it and accept no other. So the
// secret never travels, nothing can be replayed, and all that follows is encrypted.
const (
	protocolMember = "apogee-member/1"
	// protocolOnBehalf is followed by a PROXY header, and has the rights of that client only.
	protocolOnBehalf = "apogee-on-behalf/1"

	// SecretVariable is the environment variable that may hold the cluster secret.
	SecretVariable = "APOGEE_CLUSTER_SECRET"
	// minSecretLength matters because a stranger sees the public key, and can guess at leisure.
	minSecretLength = 32

	sameProof = "both need the same cluster secret or authority"
)

var (
	errNoMembership = errors.New("it offers a cluster secret or certificate, and this process has none; give all members the same")
	errOtherSecret  = errors.New("it does not have this cluster's secret")
)

func isMemberProtocol(name string) bool { return name == protocolMember || name == protocolOnBehalf }

// membership is what a member shows, and how it judges what another shows.
type membership struct {
	own    *tls.Certificate
	accept func(chain []*x509.Certificate) error
}

func (m *membership) config(protocols ...string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{*m.own}, ClientAuth: tls.RequireAnyClientCert,
		// Membership is not a matter of host names. VerifyConnection takes the place of that check.
		InsecureSkipVerify: true,
		VerifyConnection: func(s tls.ConnectionState) error {
			if !isMemberProtocol(s.NegotiatedProtocol) {
				return errors.New("it is no member of an Apogee cluster")
			}
			return m.accept(s.PeerCertificates)
		},
	}
}

func (k *Keeper) loadMembership() error {
	switch c := &k.config; {
	case c.Secret != "":
		m, err := parseSecrets([][]byte{[]byte(c.Secret)})
		if err != nil {
			return fmt.Errorf("%s: %w", SecretVariable, err)
		}
		k.membership = func() *membership { return m }
	case c.SecretFile != "":
		file, err := watch(c.Log, parseSecrets, c.SecretFile)
		k.membership = file.get
		return err
	case c.ClusterCAFile != "":
		files, err := watch(c.Log, parseClusterCertificates, c.CertFile, c.KeyFile, c.ClusterCAFile)
		k.membership = files.get
		return err
	}
	return nil
}

// parseSecrets reads one secret a line. The first is used and all are accepted, so
// that a cluster can change its secret while it runs.
func parseSecrets(contents [][]byte) (*membership, error) {
	var keys []ed25519.PrivateKey
	for line := range strings.Lines(string(contents[0])) {
		secret := strings.TrimSpace(line)
		if secret == "" {
			continue
		}
		if len(secret) < minSecretLength {
			return nil, fmt.Errorf("a cluster secret needs %d random characters or more; make one with `openssl rand -hex 32`", minSecretLength)
		}
		seed, err := hkdf.Key(sha256.New, []byte(secret), nil, protocolMember, ed25519.SeedSize)
		if err != nil {
			return nil, err
		}
		keys = append(keys, ed25519.NewKeyFromSeed(seed))
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no secret; make one with `openssl rand -hex 32`")
	}
	own, err := selfSigned(keys[0])
	return &membership{own, func(chain []*x509.Certificate) error {
		shown, _ := chain[0].PublicKey.(ed25519.PublicKey)
		if !slices.ContainsFunc(keys, func(key ed25519.PrivateKey) bool { return shown.Equal(key.Public()) }) {
			return errOtherSecret
		}
		return nil
	}}, err
}

func parseClusterCertificates(contents [][]byte) (*membership, error) {
	own, err := parsePair(contents)
	if err != nil {
		return nil, err
	}
	roots, err := parseAuthorities(contents[2:])
	return &membership{own, func(chain []*x509.Certificate) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
		for _, link := range chain[1:] {
			options.Intermediates.AddCert(link)
		}
		if _, err := chain[0].Verify(options); err != nil {
			return fmt.Errorf("its certificate is not from --cluster-ca: %w", err)
		}
		return nil
	}}, err
}

// KnowsMembers reports whether there is a cluster secret or authority.
func (k *Keeper) KnowsMembers() bool { return k.membership != nil }

// DialMember opens a connection on which both ends have proved that they belong to
// the cluster. It needs KnowsMembers.
func (k *Keeper) DialMember(ctx context.Context, network, address string) (net.Conn, error) {
	return k.dialWith(ctx, network, address, k.membership().config(protocolMember), sameProof)
}

// DialFor opens a connection to another broker's port on behalf of a client. It gives
// none of a member's rights. Among members the client's address is kept.
func (k *Keeper) DialFor(ctx context.Context, address string, client netip.AddrPort) (net.Conn, error) {
	if !k.KnowsMembers() {
		return k.Dial(ctx, "tcp", address)
	}
	conn, err := k.dialWith(ctx, "tcp", address, k.membership().config(protocolOnBehalf), sameProof)
	if err != nil {
		return nil, err
	}
	if err := Introduce(conn, Guest{Client: client, Reached: AddressOf(conn.RemoteAddr())}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}
