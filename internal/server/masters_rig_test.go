package server_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/wire"
)

const warmUp = 35 * time.Second

var nameServers = []netip.AddrPort{netip.MustParseAddrPort("127.0.1.1:9876"), netip.MustParseAddrPort("127.0.1.2:9876")}

// masters is lone brokers named a, b and so on, and two separate name servers that are warm.
type masters struct {
	*rig
	names   [2]*server.NameServer
	configs map[string]server.Config
	running map[string]*server.Server
}

func runMasters(t *testing.T, names string, test func(*masters)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &masters{rig: &rig{Rig: servertest.New(t, new(network.Network))}, configs: map[string]server.Config{}, running: map[string]*server.Server{}}
		defer func() {
			for name := range m.running {
				m.stopMaster(name)
			}
			for _, n := range m.names {
				n.Close()
			}
		}()
		m.startNameServer(0)
		m.startNameServer(1)
		time.Sleep(warmUp)
		for name := range strings.FieldsSeq(names) {
			m.startMaster(name)
		}
		test(m)
	})
}

func (m *masters) fails(err error, cause string) {
	m.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		m.Fatalf("got %v, want an error with %q", err, cause)
	}
}

func (m *masters) startNameServer(i int) {
	var err error
	m.names[i], err = server.StartNameServer(server.NameServerConfig{
		Address: nameServers[i], WarmUp: warmUp, Listen: m.Network.Listen, Log: slog.New(slog.DiscardHandler),
	})
	m.Must(err)
}

func (m *masters) newConfig(name string) server.Config {
	c := server.DefaultConfig()
	c.IP, c.DataDir, c.FS = netip.AddrFrom4([4]byte{127, 0, 0, name[0] - 'a' + 1}), "/data", disk.New()
	c.Listen, c.Dial = m.Network.Listen, m.Dial
	c.Names.BrokerName, c.Names.NameServers = name, []string{nameServers[0].String(), nameServers[1].String()}
	return c
}

func (m *masters) startMaster(name string, options ...func(*server.Config)) {
	m.Helper()
	c, known := m.configs[name]
	if !known {
		c = m.newConfig(name)
	}
	for _, option := range options {
		option(&c)
	}
	s, err := server.Start(m.Context(), c)
	m.Must(err)
	m.configs[name], m.running[name] = c, s
	time.Sleep(time.Second)
}

func (m *masters) stopMaster(name string) {
	m.Helper()
	m.Must(m.running[name].Close())
	delete(m.running, name)
}

func (m *masters) master(name string) *conn { return m.dial(m.running[name].Addresses().Broker) }

func (m *masters) admin(name string) *adminclient.Client {
	return &adminclient.Client{Addresses: []string{m.running[name].Addresses().HTTP.String()}, Dial: m.Dial}
}

// route is read as stock clients read it.
type route struct {
	Brokers []struct {
		Name      string         `json:"brokerName"`
		Room      string         `json:"zoneName"`
		Addresses map[int]string `json:"brokerAddrs"`
	} `json:"brokerDatas"`
	Queues []struct {
		Broker string `json:"brokerName"`
		Perm   int    `json:"perm"`
		Read   int    `json:"readQueueNums"`
		Write  int    `json:"writeQueueNums"`
	} `json:"queueDatas"`
	Layout string `json:"orderTopicConf"`
}

type routedQueue struct {
	broker string
	id     int
}

func readRoute(reply frame) (r route) {
	_ = json.Unmarshal(reply.body, &r) // A refusal has no body.
	return r
}

func (r route) master(name string) string {
	for _, b := range r.Brokers {
		if b.Name == name {
			return b.Addresses[0]
		}
	}
	return ""
}

// writable returns the producers' queues as a layout.
func (r route) writable() string {
	counts := map[string]int32{}
	for _, q := range r.Queues {
		if q.Perm&wire.PermitWrite != 0 && r.master(q.Broker) != "" {
			counts[q.Broker] = int32(q.Write)
		}
	}
	return cmp.Or(r.Layout, broker.Layout(counts))
}

func (r route) readable() string {
	counts := map[string]int32{}
	for _, q := range r.Queues {
		counts[q.Broker] = int32(q.Read)
	}
	return broker.Layout(counts)
}

func queuesOf(layout string) (queues []routedQueue) {
	counts := broker.ParseLayout(layout)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		for id := range int(counts[name]) {
			queues = append(queues, routedQueue{name, id})
		}
	}
	return queues
}

func (m *masters) routeAt(address netip.AddrPort, topic string) route {
	c := m.dial(address)
	defer c.socket.Close()
	return readRoute(<-c.start(about(wire.GetRoute).with("topic", topic)))
}

// routes checks the queues that both name servers give producers, in a moment from now.
func (m *masters) routes(topic, want string) {
	m.Helper()
	time.Sleep(200 * time.Millisecond)
	for i, address := range nameServers {
		equal(m, fmt.Sprint("the queues of ", topic, " at name server ", i), m.routeAt(address, topic).writable(), want)
	}
}
