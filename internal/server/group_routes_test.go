package server_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func hostOf(member string) string { return fmt.Sprint("127.0.0.", member[0]-'a'+1) }

// startVoters founds the group g of the members a, b and c, and has a lead it.
func (m *masters) startVoters(options ...func(*server.Config)) {
	for _, member := range []string{"a", "b", "c"} {
		m.startMaster(member, append(options, func(c *server.Config) {
			c.Names.BrokerName, c.Peers = "g", []string{"127.0.0.1:10912", "127.0.0.2:10912", "127.0.0.3:10912"}
		})...)
	}
	m.Must(m.running["a"].Member().Init(m.Context()))
	time.Sleep(10 * time.Second)
	m.handLeadTo("a")
}

func (m *masters) handLeadTo(member string) {
	m.Helper()
	for name, s := range m.running {
		if v := s.Member().View(); v.Leader.ID == v.Self.ID && name != member {
			m.Must(s.Member().Transfer(m.Context(), hostOf(member)+":10912"))
			return
		}
	}
}

// shows checks the master, or "", and all members that some name servers give for a group.
func (m *masters) shows(at []netip.AddrPort, master string, members ...string) {
	m.Helper()
	var want []string
	for _, member := range members {
		want = append(want, hostOf(member)+":10911")
	}
	if master != "" {
		master = hostOf(master) + ":10911"
	}
	for _, address := range at {
		r := m.routeAt(address, topic)
		if len(r.Brokers) == 0 {
			m.Fatalf("%s has no route", address)
		}
		equal(m, fmt.Sprint("the master at ", address), r.master("g"), master)
		equal(m, fmt.Sprint("the members at ", address), fmt.Sprint(slices.Sorted(maps.Values(r.Brokers[0].Addresses))), fmt.Sprint(want))
	}
}

func (m *masters) ownNameServers() (own []netip.AddrPort) {
	for _, s := range m.running {
		own = append(own, s.Addresses().NameServer)
	}
	return own
}

func TestEveryNameServerShowsANewLeaderAtOnce(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startVoters()
		m.master("a").do(putTopic(2))
		for _, leader := range []string{"c", "b"} {
			m.handLeadTo(leader)
			time.Sleep(200 * time.Millisecond)
			m.shows(append(m.ownNameServers(), nameServers...), leader, "a", "b", "c")
			m.routes(topic, "g:2")
		}

		m.stopMaster("a")
		m.stopMaster("c")
		time.Sleep(10 * time.Second)
		m.shows(nameServers, "", "b")
		alone := m.dial(m.ownNameServers()[0])
		alone.refuses(wire.SystemError, "no leader", about(wire.GetRoute))
		time.Sleep(time.Second)
		equal(m, "it hangs up, so that the client asks another", alone.isClosed(), true)
	})
}

func TestSlaveStaysInRoutesWhileItsMasterIsDown(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startMaster("a", func(c *server.Config) { c.Names.BrokerName = "g" })
		m.startMaster("b", func(c *server.Config) { c.Names.BrokerName, c.Master = "g", "127.0.0.1:10912" })
		time.Sleep(10 * time.Second)
		m.master("a").do(putTopic(2))
		time.Sleep(time.Second)
		m.shows(append(m.ownNameServers(), nameServers...), "a", "a", "b")

		m.stopMaster("a")
		m.names[0].Close()
		m.startNameServer(0)
		time.Sleep(15 * time.Second)
		m.shows(append(m.ownNameServers(), nameServers...), "", "b")
		equal(m, "the queues, which only the slave has told of", m.routeAt(nameServers[0], topic).readable(), "g:2")

		m.Must(m.running["b"].Member().Force(m.Context()))
		time.Sleep(5 * time.Second)
		m.shows(nameServers, "b", "b")
		m.stopMaster("b")
		m.startMaster("a")
		time.Sleep(5 * time.Second)
		m.routes(topic, "")
	})
}

func TestSpareRouteOffersAFollowerToProducersOnly(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startVoters(func(c *server.Config) { c.Names.SpareRoute = true })
		m.master("a").do(putTopic(2).with("topic", "ordered").with("order", true))
		m.routes("ordered", "g:2")
		for _, address := range append(m.ownNameServers(), nameServers...) {
			r := m.routeAt(address, topic)
			equal(m, "queues", r.writable()+" "+r.readable(), "g:4;g-spare:4 g:4")
			equal(m, "the spare is another member", r.master("g-spare") != r.master("g"), true)
		}
	})
}
