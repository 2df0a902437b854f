package server_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/authority"
	"github.com/apogeemq/apogee/internal/wire"
)

// over speaks Remoting on a connection that the test has prepared.
func (r *rig) over(socket net.Conn) *conn {
	c := &conn{T: r.T, socket: socket, waiting: map[int32]chan frame{}, pushed: make(chan frame, 1000), closed: make(chan struct{})}
	go c.readAll()
	return c
}

func (r *rig) secured(address netip.AddrPort, config *tls.Config) *tls.Conn {
	return tls.Client(r.Socket(address), config)
}

// getOver returns an answer's status and text.
func getOver(socket net.Conn, path string) string {
	fmt.Fprintf(socket, "GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", path)
	reply, err := http.ReadResponse(bufio.NewReader(socket), nil)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return fmt.Sprint(reply.StatusCode, " ", string(body))
}

// greetGRPC returns the reason of a refusal, or "settings" from a server that goes on.
func greetGRPC(socket net.Conn) (said string) {
	fmt.Fprint(socket, http2.ClientPreface)
	frames := http2.NewFramer(socket, socket)
	_ = frames.WriteSettings()
	_ = socket.SetReadDeadline(time.Now().Add(time.Second))
	for {
		switch f, _ := frames.ReadFrame(); f := f.(type) {
		case nil:
			return said
		case *http2.SettingsFrame:
			said = "settings"
		case *http2.GoAwayFrame:
			return string(f.DebugData())
		}
	}
}

func mustSay(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Fatalf("got %q, want %q in it", got, want)
	}
}

func (r *rig) restartWith(change func(*server.Config)) {
	r.Stop()
	change(&r.Config)
	r.Start()
	time.Sleep(time.Second)
}

func (r *rig) vip() netip.AddrPort {
	at := r.Server.Addresses().Broker
	return netip.AddrPortFrom(at.Addr(), at.Port()-2)
}

func TestEveryPortTakesTLSBesideClearText(t *testing.T) {
	run(t, func(r *rig) {
		at, trusting := r.Server.Addresses(), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2", "http/1.1"}}
		large := strings.Repeat("x", 1<<20)
		r.over(r.secured(at.Broker, trusting)).do(send(large))
		equal(r, "pulled by TLS", r.over(r.secured(r.vip(), trusting)).do(pull(0)).bodies() == large, true)
		equal(r, "pulled in clear", r.connect().do(pull(0)).bodies() == large, true)
		r.over(r.secured(at.NameServer, trusting)).do(about(wire.GetRoute))
		mustSay(r, getOver(r.secured(at.HTTP, trusting), "/api/v1/topics"), topic)
		for port, protocol := range map[netip.AddrPort]string{at.GRPC: "h2", at.Peer: ""} {
			secure := r.secured(port, trusting)
			equal(r, "handshake", secure.Handshake(), nil)
			equal(r, "protocol", secure.ConnectionState().NegotiatedProtocol, protocol)
		}
	})
}

func TestModesRefuseInWordsAndSpareHealthChecks(t *testing.T) {
	run(t, func(r *rig) {
		ca := authority.New(r)
		own, client, outsider := ca.Issue("broker"), ca.Issue("shop"), authority.New(r).Issue("shop")
		bare := &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost"}
		showing := func(c *authority.Certificate) *tls.Config {
			config := bare.Clone()
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &c.Certificate, nil }
			return config
		}
		refused := func(open func(netip.AddrPort) net.Conn, cause string) {
			at := r.Server.Addresses()
			for _, port := range []netip.AddrPort{at.NameServer, at.Broker, r.vip()} {
				r.over(open(port)).refuses(wire.NoPermission, cause, send("a"))
			}
			mustSay(r, greetGRPC(open(at.GRPC)), cause)
			mustSay(r, getOver(open(at.HTTP), "/api/v1/topics"), "403 this server "+cause)
			mustSay(r, getOver(open(at.HTTP), "/readyz"), "200")
			peer := open(at.Peer)
			fmt.Fprint(peer, "x")
			said, _ := io.ReadAll(peer)
			mustSay(r, string(said), cause)
		}

		r.restartWith(func(c *server.Config) {
			c.Security = door.Security{Mode: door.Enforcing, CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: ca.CertFile}
		})
		refused(r.Socket, "accepts only TLS")
		r.over(r.secured(r.Server.Addresses().Broker, bare)).do(send("a"))

		r.restartWith(func(c *server.Config) { c.Security.Mode = door.Mutual })
		refused(func(port netip.AddrPort) net.Conn { return r.secured(port, bare) }, "demands a client certificate")
		mustSay(r, getOver(r.secured(r.Server.Addresses().HTTP, showing(outsider)), "/api/v1/topics"), "tls:")
		equal(r, "stored", r.over(r.secured(r.Server.Addresses().Broker, showing(client))).do(pull(0)).bodies(), "a")
	})
}

func TestCertificateIsReplacedWithoutARestart(t *testing.T) {
	run(t, func(r *rig) {
		ca := authority.New(r)
		first, second := ca.Issue("first"), ca.Issue("second")
		r.restartWith(func(c *server.Config) { c.Security = door.Security{CertFile: first.CertFile, KeyFile: first.KeyFile} })
		connect := func(want string) *conn {
			time.Sleep(time.Second)
			secure := r.secured(r.Server.Addresses().Broker, &tls.Config{RootCAs: ca.Pool(), ServerName: "localhost"})
			equal(r, "handshake", secure.Handshake(), nil)
			equal(r, "certificate", secure.ConnectionState().PeerCertificates[0].Subject.CommonName, want)
			return r.over(secure)
		}
		old := connect("first")
		equal(r, "moving the certificate", os.Rename(second.CertFile, first.CertFile), nil)
		connect("first")
		equal(r, "moving the key", os.Rename(second.KeyFile, first.KeyFile), nil)
		connect("second")
		old.do(send("a"))
	})
}

func TestFollowerKeepsTheAddressThatABalancerNames(t *testing.T) {
	office := auth.Account{Name: "office", Role: auth.RoleOperator, Keys: []auth.Key{auth.NewKey()}, Unsigned: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	runCluster(t, func(m *masters) {
		m.giveAccounts("a", office)
		at := m.running["b"].Addresses()
		from := func(client string, port netip.AddrPort) net.Conn {
			socket, err := m.Network.Host(netip.MustParseAddr("127.0.0.9")).Dial(m.Context(), "tcp", port.String())
			m.Must(err)
			m.Cleanup(func() { socket.Close() })
			fmt.Fprintf(socket, "PROXY TCP4 %s 192.0.2.1 1000 80\r\n", client)
			return socket
		}
		m.over(from("192.0.2.7", at.Broker)).do(send("a"))
		m.over(from("198.51.100.7", at.Broker)).expect(wire.NoPermission, send("a"))
		mustSay(m, getOver(tls.Client(from("192.0.2.7", at.HTTP), &tls.Config{InsecureSkipVerify: true}), "/api/v1/topics"), "200")
		mustSay(m, getOver(from("198.51.100.7", at.HTTP), "/api/v1/topics"), "401")

		forged := m.Socket(at.Broker)
		fmt.Fprint(forged, "PROXY TCP4 192.0.2.7 192.0.2.1 1000 80\r\n", string(send("b").encode(1)))
		said, _ := io.ReadAll(forged)
		equal(m, "the answer to another's header", bytes.Equal(said, nil), true)
		equal(m, "stored", m.over(from("192.0.2.7", at.Broker)).do(pull(0)).bodies(), "a")
	}, func(c *server.Config) { c.Security.Balancers = door.Ranges{netip.MustParsePrefix("127.0.0.9/32")} })
}

func TestAnswerMayTakeLongerThanAnyTimeout(t *testing.T) {
	run(t, func(r *rig) {
		r.restartWith(func(c *server.Config) { c.Profile = true })
		mustSay(r, getOver(r.Socket(r.Server.Addresses().HTTP), "/debug/pprof/allocs?seconds=100"), "200")
	})
}
