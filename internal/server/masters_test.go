package server_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/reshape"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestTopicMadeOnFirstUseIsOnEveryGroup(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.routes(topic, "a:4;b:4")
		m.master("b").do(send("first"))
		m.startMaster("c")
		m.startMaster("d", func(c *server.Config) { c.AutoCreate = false })
		m.routes(topic, "a:4;b:4;c:4")
		m.routes("%DLQ%billing", "a:1;b:1;c:1")
		m.master("d").do(consumer{}.heartbeat())
		m.routes("%RETRY%billing", "a:1;b:1;c:1;d:1")
		m.routes("DefaultCluster_REPLY_TOPIC", "a:4;b:4;c:4;d:4")
		m.stopMaster("b")
		m.routes(topic, "a:4;c:4")
	})
}

func TestTopicMadeByHandStaysWhereItWasPut(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.master("b").do(putTopic(2))
		m.routes(topic, "b:2")
		m.stopMaster("b")
		m.dial(nameServers[0]).refuses(wire.TopicNotExist, "last on b", about(wire.GetRoute))
		m.startMaster("b")
		m.routes(topic, "b:2")
		m.master("b").do(about(wire.DeleteTopicInBroker))
		m.routes(topic, "a:4;b:4")
	})
}

func TestNameServerGuessesNothingUntilAllHaveHadTimeToRegister(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.master("a").do(putTopic(2).with("topic", "known"))
		m.master("a").do(putTopic(2).with("order", true))
		m.names[0].Close()
		m.startNameServer(0)
		time.Sleep(6 * time.Second)
		m.routes("known", "a:2")
		for _, name := range []string{"unknown", "TBW102", topic} {
			m.dial(nameServers[0]).refuses(wire.TopicNotExist, "just started", about(wire.GetRoute).with("topic", name))
		}
		time.Sleep(warmUp)
		m.routes("unknown", "a:4;b:4")
		m.routes(topic, "a:2")
	})
}

func TestOrderedTopicKeepsItsQueuesThroughTheLossOfAMasterAndTheNameServers(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		m.master("a").do(send("first"))
		before := time.Now()
		m.Must(m.resize(reshape.Wish{Queues: 4, Ordered: true}))
		equal(m, "the pause, as no key moves", time.Since(before) < time.Second, true)
		m.stopMaster("b")
		for i, n := range m.names {
			n.Close()
			m.startNameServer(i)
		}
		time.Sleep(6 * time.Second)
		m.routes(topic, "a:4;b:4")
		equal(m, "the dead master", m.routeAt(nameServers[0], topic).master("b"), "")
	})
}

func TestBrokerDoesNotStartUnderTheNameOfALiveGroup(t *testing.T) {
	runMasters(t, "a", func(m *masters) {
		// The first name server would take any claim just now.
		m.names[0].Close()
		m.startNameServer(0)
		c := m.newConfig("b")
		c.Names.BrokerName = "a"
		_, err := server.Start(m.Context(), c)
		m.fails(err, "live at 127.0.0.1:10911; give this group a name of its own with --broker-name")
		time.Sleep(warmUp)
		equal(m, "the master", m.routeAt(nameServers[0], topic).master("a"), "127.0.0.1:10911")
	})
}

func TestOrderedTopicFromMqadminStoresItsQueuesOnceItIsInUse(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		for _, name := range []string{"a", "b"} {
			m.putOrdered(name)
			time.Sleep(time.Minute)
		}
		m.master("a").do(send("first"))
		time.Sleep(11 * time.Second)
		m.stopMaster("b")
		for i, n := range m.names {
			n.Close()
			m.startNameServer(i)
		}
		time.Sleep(warmUp)
		m.routes(topic, "a:4;b:4")
	})
}

func TestRefusedGroupDoesNotTakeTheNameWhenNameServersRestart(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startMaster("e", func(c *server.Config) { c.Names.BrokerName = "g" })
		m.master("e").do(putTopic(4))
		linked := time.Now().Add(500 * time.Millisecond)
		m.startMaster("f", func(c *server.Config) {
			c.Names.BrokerName = "g"
			c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if time.Now().Before(linked) {
					return nil, net.ErrClosed
				}
				return m.Dial(ctx, network, address)
			}
		})
		time.Sleep(time.Second)
		for range 5 {
			for i, n := range m.names {
				n.Close()
				m.startNameServer(i)
			}
			time.Sleep(6 * time.Second)
			m.shows(nameServers, "e", "e")
		}
	})
}

func TestBadNamesAreRefusedWithTheirFlag(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		faraway, err := server.StartNameServer(server.NameServerConfig{
			Address: netip.MustParseAddrPort("192.0.2.1:9876"), Insecure: true, Listen: m.Network.Listen, Log: server.DefaultConfig().Log,
		})
		m.Must(err)
		defer faraway.Close()
		for cause, spoil := range map[string]func(*server.Names){
			"--broker-name":  func(n *server.Names) { n.BrokerName = "a:b" },
			"--cluster-name": func(n *server.Names) { n.Cluster = "a.b" },
			"--room":         func(n *server.Names) { n.Room = "a b" },
			"not HOST:PORT":  func(n *server.Names) { n.NameServers = []string{"127.0.1.1"} },
			"loopback only":  func(n *server.Names) { n.NameServers = []string{faraway.Address.String()} },
		} {
			c := m.newConfig("a")
			spoil(&c.Names)
			_, err := server.Start(m.Context(), c)
			m.fails(err, cause)
		}
	})
}

func TestRoutesHaveRoomsAndEachClientsAddress(t *testing.T) {
	runMasters(t, "", func(m *masters) {
		m.startMaster("a", func(c *server.Config) {
			var err error
			c.Names.Room = "east"
			c.Advertise, err = advertise.Parse([]string{"127.0.1.2/32=127.9.9.9:7"})
			m.Must(err)
		})
		own := m.running["a"].Addresses().NameServer
		for address, want := range map[netip.AddrPort]string{nameServers[0]: "127.0.0.1:10911", nameServers[1]: "127.9.9.9:7", own: "127.0.0.1:10911"} {
			r := m.routeAt(address, topic)
			equal(m, "room and address", r.Brokers[0].Room+" "+r.master("a"), "east "+want)
		}
	})
}

func TestAdminAPIListsTheGroupsOfItsCluster(t *testing.T) {
	runMasters(t, "a b c", func(m *masters) {
		m.startMaster("d", func(c *server.Config) { c.Names.Cluster = "other" })
		m.stopMaster("c")
		m.names[0].Close()
		list, err := adminclient.Get[admin.BrokerList](m.Context(), m.admin("b"), "brokers", nil)
		m.Must(err)
		equal(m, "groups", fmt.Sprint(list.Brokers), "[{a [127.0.0.1:8080] [127.0.0.1:10911] false} {b [127.0.0.2:8080] [127.0.0.2:10911] true} {c [] [] false}]")
		m.names[1].Close()
		_, err = m.admin("b").Brokers(m.Context())
		m.fails(err, "no name server answers")
		m.startNameServer(0)
		m.startNameServer(1)
	})
}
