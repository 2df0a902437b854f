package door_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/sim/authority"
	"github.com/apogeemq/apogee/internal/sim/network"
)

const (
	address     = "127.0.0.1:7000"
	secret      = "0123456789abcdef0123456789abcdef"
	otherSecret = "fedcba9876543210fedcba9876543210"
)

// scene is one guarded port, which tells each connection what it has made of it.
type scene struct {
	*testing.T
	network network.Network
	// sent is all that diallers have written.
	sent bytes.Buffer
}

func play(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) { test(&scene{T: t}) })
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

type tapped struct {
	net.Conn
	tap io.Writer
}

func (t tapped) Write(b []byte) (int, error) { return io.MultiWriter(t.tap, t.Conn).Write(b) }

func (s *scene) dial(context.Context, string, string) (net.Conn, error) {
	socket, err := s.network.Dial(netip.MustParseAddrPort(address))
	return tapped{socket, &s.sent}, err
}

func (s *scene) keeper(security door.Security) *door.Keeper {
	s.Helper()
	k, err := door.NewKeeper(door.Config{
		Security: security, Closed: func() bool { return false }, Refused: func(string) {}, Dial: s.dial, Log: slog.New(slog.DiscardHandler),
	})
	s.must(err)
	return k
}

func (s *scene) serve(security door.Security) {
	inner, err := s.network.Listen("tcp", address)
	s.must(err)
	listener := s.keeper(security).Guard(inner, door.Port{
		Room: door.NewRoom("connections", 10), Silence: time.Second,
		Refuse: func(conn net.Conn, reason error) { _, _ = io.WriteString(conn, reason.Error()) },
	})
	s.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			who := map[bool]string{true: "member", false: "client"}[door.IsMember(conn)]
			_, _ = io.WriteString(conn, who+" "+door.AddressOf(conn.RemoteAddr()).Addr().String())
			conn.Close()
		}
	}()
}

// hear returns what the port says, or else the error.
func hear(conn net.Conn, err error) string {
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	said, err := io.ReadAll(conn)
	if err != nil {
		return err.Error()
	}
	return string(said)
}

func (s *scene) say(first []byte) string {
	conn, err := s.dial(s.Context(), "", "")
	s.must(err)
	go conn.Write(first) //nolint:errcheck // The port may hang up.
	return hear(conn, nil)
}

func (s *scene) asMember(security door.Security) string {
	return hear(s.keeper(security).DialMember(s.Context(), "tcp", address))
}

func (s *scene) expect(got, want string) {
	s.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		s.Errorf("got %q, want %q", got, want)
	}
}

func TestSecretIsNeverSentAndItsProofCannotBeReplayed(t *testing.T) {
	play(t, func(s *scene) {
		s.serve(door.Security{Secret: secret})
		s.expect(s.asMember(door.Security{Secret: secret}), "member")
		recorded := bytes.Clone(s.sent.Bytes())
		if bytes.Contains(recorded, []byte(secret)) {
			t.Error("the secret was sent")
		}
		if said := s.say(recorded); strings.Contains(said, "member") {
			t.Error("a recording was let in")
		}
		s.expect(s.asMember(door.Security{Secret: otherSecret}), "does not have this cluster's secret")
	})
}

func TestSecretChangesWhileThePortIsOpen(t *testing.T) {
	play(t, func(s *scene) {
		file := filepath.Join(t.TempDir(), "secret")
		write := func(lines ...string) {
			s.must(os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
			time.Sleep(time.Second)
		}
		write(secret)
		s.serve(door.Security{SecretFile: file})
		// This one accepts the port's secret, so it is the port that must refuse.
		ahead := door.Security{Secret: otherSecret + "\n" + secret}
		s.expect(s.asMember(ahead), "bad certificate")
		write(secret, otherSecret)
		s.expect(s.asMember(ahead), "member")
		write("short")
		s.expect(s.asMember(ahead), "member")
		write(otherSecret)
		s.expect(s.asMember(door.Security{Secret: secret + "\n" + otherSecret}), "bad certificate")
	})
}

func TestMembersByCertificate(t *testing.T) {
	play(t, func(s *scene) {
		ours, clients := authority.New(t), authority.New(t)
		as := func(c *authority.Certificate) door.Security {
			return door.Security{CertFile: c.CertFile, KeyFile: c.KeyFile, ClusterCAFile: ours.CertFile}
		}
		port := as(ours.Issue("a"))
		port.Mode, port.CAFile = door.Mutual, clients.CertFile
		s.serve(port)
		s.expect(s.asMember(as(ours.Issue("b"))), "member")
		s.expect(s.asMember(as(clients.Issue("shop"))), "bad certificate")
		s.expect(s.asMember(door.Security{Secret: secret}), "does not have this cluster's secret")
	})
}

func TestMemberDoesNotTrustAPortWithoutProof(t *testing.T) {
	play(t, func(s *scene) {
		s.serve(door.Security{})
		s.expect(s.asMember(door.Security{Secret: secret}), "no TLS with")
	})
}

func TestConnectionOnBehalfOfAClientHasItsAddressAndNoRights(t *testing.T) {
	play(t, func(s *scene) {
		s.serve(door.Security{Secret: secret})
		s.expect(hear(s.keeper(door.Security{Secret: secret}).DialFor(s.Context(), address, netip.MustParseAddrPort("192.0.2.7:1"))), "client 192.0.2.7")
	})
}

var proxyLine = []byte("PROXY TCP4 192.0.2.7 192.0.2.1 1000 7000\r\nx")

func TestProxyHeaderCountsOnlyFromABalancer(t *testing.T) {
	var marked bytes.Buffer
	if err := door.Introduce(&marked, door.Guest{Client: netip.MustParseAddrPort("192.0.2.7:1"), Member: true}); err != nil {
		t.Fatal(err)
	}
	play(t, func(s *scene) {
		s.serve(door.Security{Balancers: door.Ranges{netip.MustParsePrefix("127.0.0.1/32")}})
		s.expect(s.say(proxyLine), "client 192.0.2.7")
		s.expect(s.say(append(marked.Bytes(), 'x')), "client 192.0.2.7")
		s.expect(s.say([]byte("PROXY UNKNOWN\r\nx")), "client 127.0.0.1")
		s.expect(s.say([]byte("no header")), "")
	})
	play(t, func(s *scene) {
		s.serve(door.Security{Balancers: door.Ranges{netip.MustParsePrefix("127.0.0.2/32")}})
		s.expect(s.say(proxyLine), "client 127.0.0.1")
	})
}

func TestUnusableSettingsAreNamed(t *testing.T) {
	own := authority.New(t)
	for cause, security := range map[string]door.Security{
		"give both":          {CertFile: own.CertFile},
		"needs --tls-ca":     {Mode: door.Mutual},
		"32 random":          {Secret: "password"},
		"keep one":           {Secret: secret, SecretFile: own.KeyFile},
		"needs --tls-cert":   {ClusterCAFile: own.CertFile},
		"holds no certifica": {CAFile: own.KeyFile},
		"would be a member":  {Mode: door.Mutual, CAFile: own.CertFile, ClusterCAFile: own.CertFile},
	} {
		if _, err := door.NewKeeper(door.Config{Security: security}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if _, err := door.NewKeeper(door.Config{Security: door.Security{SecretFile: own.KeyFile + ".gone"}}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

// Whatever a connection begins with, it ends, and is no member.
func FuzzGreeting(f *testing.F) {
	f.Add(proxyLine, true)
	f.Add([]byte("\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0f\xc0\x00\x02\x07\xc0\x00\x02\x01\x00\x01\x00\x02\xe0\x00\x00x"), true)
	f.Add([]byte("\x16\x03\x01\x00\x05\x01\x00\x00\x01\x03"), false)
	f.Fuzz(func(t *testing.T, first []byte, balanced bool) {
		play(t, func(s *scene) {
			security := door.Security{Secret: secret}
			if balanced {
				security.Balancers = door.Ranges{netip.MustParsePrefix("127.0.0.0/8")}
			}
			s.serve(security)
			if strings.HasPrefix(s.say(first), "member") {
				t.Fatal("it is taken for a member")
			}
		})
	})
}
