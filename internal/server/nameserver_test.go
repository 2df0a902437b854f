package server_test

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const nameServerHTTP = "192.0.2.1:9877"

func (m *masters) getFrom(ip, path string) string {
	socket, err := m.Network.Host(netip.MustParseAddr(ip)).Dial(m.Context(), "tcp", nameServerHTTP)
	if err != nil {
		return "no port"
	}
	defer socket.Close()
	return getOver(socket, path)
}

func monitoredNameServer() server.NameServerConfig {
	return server.NameServerConfig{
		Address: netip.MustParseAddrPort("192.0.2.1:9876"), HTTPPort: 9877, Monitors: door.Ranges{netip.MustParsePrefix("192.0.2.9/32")},
	}
}

func TestNameServerShowsItsRefusalsOnlyToMonitors(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		c := monitoredNameServer()
		c.Insecure, c.MaxConnections = true, 1
		from := m.replaceNameServer(c)
		from("192.0.2.7").do(about(wire.GetAllTopics))
		from("192.0.2.7")
		time.Sleep(time.Second)
		for _, ip := range []string{"192.0.2.9", "127.0.0.1"} {
			page := m.getFrom(ip, "/metrics")
			mustSay(m, page, `apogee_refused_total{limit="connections"} 1`)
			equal(m, "has a broker's figures", strings.Contains(page, "apogee_has_leader"), false)
		}
		mustSay(m, m.getFrom("192.0.2.7", "/metrics"), "403 metrics are for loopback")

		c.Security.Mode = door.Enforcing
		m.replaceNameServer(c)
		mustSay(m, m.getFrom("192.0.2.9", "/metrics"), "403 this server accepts only TLS")
		mustSay(m, m.getFrom("192.0.2.7", "/healthz"), "200 ok")

		c.HTTPPort = 0
		m.replaceNameServer(c)
		mustSay(m, m.getFrom("192.0.2.9", "/healthz"), "no port")
	})
}

// vouchSlowly stands in for a broker that takes 10 ms over each question, and admits only 192.0.2.8.
func vouchSlowly(socket net.Conn) {
	offer := wire.Begin(nil, wire.Header{Code: wire.OfferVouching})
	var stream wire.Stream
	var question wire.Frame
	for _, err := socket.Write(offer.End(nil)); err == nil && stream.Read(socket, &question) == nil; {
		if question.IsReply() {
			continue
		}
		verdict := `{"refusal":"unknown"}`
		if strings.Contains(string(question.Body), `"192.0.2.8"`) {
			verdict = `{"tenant":"shop"}`
		}
		time.Sleep(10 * time.Millisecond)
		_, err = socket.Write(transport.Answer{Body: []byte(verdict)}.To(question.Header, nil))
	}
}

func TestFloodOfStrangersLeavesOthersTheirLookups(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		c := monitoredNameServer()
		c.Security.Secret = clusterSecret
		from := m.replaceNameServer(c)
		keeper, err := door.NewKeeper(door.Config{Security: c.Security, Dial: m.Network.Host(netip.MustParseAddr("192.0.2.2")).Dial})
		m.Must(err)
		socket, err := keeper.DialMember(m.Context(), "tcp", c.Address.String())
		m.Must(err)
		defer socket.Close()
		go vouchSlowly(socket)
		time.Sleep(time.Second)

		lookup, known := about(wire.GetClusterInfo), from("192.0.2.8")
		known.do(lookup)
		flood := func(addresses int) {
			for i := range 600 {
				from(fmt.Sprint("192.0.2.", 100+i%addresses)).start(lookup)
				synctest.Wait()
			}
			time.Sleep(100 * time.Millisecond)
		}
		flood(1)
		from("192.0.2.8").do(lookup)
		time.Sleep(5 * time.Second)
		flood(100)
		known.do(lookup)
		time.Sleep(5 * time.Second)
		mustSay(m, m.getFrom("192.0.2.9", "/metrics"), `apogee_refused_total{limit="credential-checks"}`)
	})
}
