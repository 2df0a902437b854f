package nameserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/sim/network"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const registryAddress = "127.0.0.1:9876"

// scene is a separate name server, to which the test speaks as brokers do.
type scene struct {
	*testing.T
	network network.Network
}

func play(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s, log := &scene{T: t}, slog.New(slog.DiscardHandler)
		listener, err := s.network.Listen("tcp", registryAddress)
		s.must(err)
		server := transport.NewServer(func(string) {}, log)
		defer server.Stop()
		server.Serve(listener, NewRegistry(0, Admission{AnyBroker: true}, log).Open)
		test(s)
	})
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) connect() *caller.Conn {
	c, err := caller.Dial(func(_ context.Context, _, address string) (net.Conn, error) {
		return s.network.Dial(netip.MustParseAddrPort(address))
	}).Connect(s.Context(), registryAddress)
	s.must(err)
	return c
}

// says is a registration. Without a group it is one of Apache's.
type says struct {
	name, host         string
	id                 int
	group, epoch, term uint64
	topics             map[string]share
	spare              bool
}

var orders = map[string]share{"orders": {ReadQueues: 4, WriteQueues: 4, Permissions: 6}, "other": {}}

func (r says) header() caller.Fields {
	return caller.Fields{"brokerName": cmp.Or(r.name, "a"), "clusterName": "c", "brokerId": r.id, "brokerAddr": r.host + ":1", "haServerAddr": r.host + ":2"}
}

func (r says) body() []byte {
	var body registrationBody[map[string]share]
	if body.Config.Topics, body.Config.Version.Term = r.topics, int64(r.term); r.topics == nil {
		body.Config.Topics = orders
	}
	if r.group != 0 {
		body.Own = &ownPart{Group: r.group, Epoch: r.epoch, Term: r.term, Host: r.host, BrokerPort: 1, Spare: r.spare}
	}
	encoded, _ := json.Marshal(body)
	return encoded
}

func (s *scene) register(r says) *caller.Conn {
	s.Helper()
	c := s.connect()
	_, err := c.Call(wire.RegisterBroker, r.header(), r.body())
	s.must(err)
	return c
}

func (s *scene) refuses(r says, cause string) {
	s.Helper()
	if _, err := s.connect().Call(wire.RegisterBroker, r.header(), r.body()); err == nil || !strings.Contains(err.Error(), cause) {
		s.Fatalf("got %v, want a refusal with %q", err, cause)
	}
}

func (s *scene) routes(topic, want string) {
	s.Helper()
	synctest.Wait()
	c := s.connect()
	defer c.Close()
	route, err := routeAt(c, topic)
	s.must(err)
	var got []string
	for _, g := range route.Groups {
		got = append(got, g.Name+strings.TrimPrefix(fmt.Sprint(g.Addresses), "map"))
	}
	if text := strings.TrimSpace(strings.Join(append(got, route.Layout), " ")); text != want {
		s.Fatalf("the route of %s is %q, want %q", topic, text, want)
	}
}

func TestOnlyTheLatestLeaderIsInTheRoute(t *testing.T) {
	play(t, func(s *scene) {
		s.register(says{host: "x", group: 7, term: 3})
		s.register(says{host: "y", id: 2, group: 7, term: 3})
		s.routes("orders", "a[0:x:1 2:y:1]")

		s.register(says{host: "z", id: 3, group: 7, term: 4})
		s.routes("orders", "a[2:y:1 3:z:1]")
		s.refuses(says{host: "x", group: 7, term: 3}, "later leader")
		leader := s.register(says{host: "y", group: 7, term: 4})
		s.register(says{host: "x", id: 1, group: 7, term: 3})
		s.routes("orders", "a[0:y:1 1:x:1 3:z:1]")

		leader.Close()
		s.routes("orders", "a[1:x:1 3:z:1]")
		s.refuses(says{host: "x", group: 7, term: 3}, "later leader")
	})
}

func TestPromotedSlaveFencesTheOldMasterForGood(t *testing.T) {
	play(t, func(s *scene) {
		s.register(says{host: "old", group: 7, term: 9})
		promoted := s.register(says{host: "new", group: 7, epoch: 1, term: 1})
		s.routes("orders", "a[0:new:1]")
		promoted.Close()
		time.Sleep(time.Hour)
		s.refuses(says{host: "old", group: 7, term: 10}, "later leader")
		s.refuses(says{host: "old", id: 1, group: 7, term: 10}, "later leader")
	})
}

func TestNameOfALiveGroupIsRefused(t *testing.T) {
	play(t, func(s *scene) {
		holder := s.register(says{host: "x", id: 1, group: 7})
		s.refuses(says{host: "y", group: 8, term: 99}, "--broker-name")
		s.refuses(says{host: "y"}, "live at x:1")
		holder.Close()
		synctest.Wait()
		s.register(says{host: "y", group: 8, term: 1})
		s.refuses(says{host: "copy", group: 8, term: 1}, "live at y:1")
		// What listens at an address now shows that its forerunner is gone.
		s.register(says{host: "y", group: 9})
		s.routes("orders", "a[0:y:1]")

		s.register(says{name: "apache", host: "p"})
		s.refuses(says{name: "apache", host: "q", group: 9}, "live at p:1")
	})
}

func TestSilentBrokerLeavesUnlessItsOwnConnectionSpeaks(t *testing.T) {
	play(t, func(s *scene) {
		quiet, beating := says{name: "a", host: "x"}, says{name: "b", host: "y"}
		idle, busy := s.register(quiet), s.register(beating)
		for range 5 {
			time.Sleep(usualLife / 4)
			_, routeErr := idle.Call(wire.GetClusterInfo, nil, nil)
			_, beatErr := busy.Call(wire.BrokerHeartbeat, beating.header(), nil)
			_, lookErr := busy.Call(wire.QueryDataVersion, quiet.header(), []byte("{}"))
			s.must(errors.Join(routeErr, beatErr, lookErr))
		}
		s.routes("orders", "b[0:y:1]")
	})
}

func TestApacheBrokersAddTopicsOneByOneAndToolsDeleteThem(t *testing.T) {
	play(t, func(s *scene) {
		one := says{host: "x", topics: map[string]share{"new": orders["orders"]}}
		s.refuses(one, "register in full")
		master := s.register(says{host: "x"})
		_, err := master.Call(wire.RegisterBroker, one.header(), one.body())
		s.must(err)
		s.routes("new", "a[0:x:1]")

		slave := says{host: "y", id: 1}
		reply, err := s.connect().Call(wire.RegisterBroker, slave.header(), slave.body())
		if s.must(err); string(reply.Field("haServerAddr")) != "x:2" || string(reply.Field("masterAddr")) != "x:1" {
			s.Fatalf("the slave was told %s", reply.Fields)
		}
		_, err = master.Call(wire.DeleteTopicInNameServer, caller.Fields{"topic": "new"}, nil)
		s.must(err)
		s.routes("new", "")
		_, err = master.Call(wire.UnregisterBroker, one.header(), nil)
		s.must(err)
		s.routes("orders", "a[1:y:1]")
	})
}

func TestOrderedTopicHasTheLatestLayoutWhoeverIsUp(t *testing.T) {
	ordered := func(layout string, version int64) map[string]share {
		return map[string]share{"orders": {ReadQueues: 4, WriteQueues: 4, Permissions: 6, Ordered: true, Layout: layout, Version: version}}
	}
	play(t, func(s *scene) {
		a := s.register(says{name: "a", host: "x", group: 1, topics: ordered("", 0)})
		b := s.register(says{name: "b", host: "y", group: 2, topics: ordered("", 0)})
		s.register(says{name: "stray", host: "z", group: 3})
		b.Close()
		s.routes("orders", "a[0:x:1] stray[0:z:1] a:4;b:4")

		s.register(says{name: "b", host: "y", group: 2, topics: ordered("b:4;c:4", 2)}).Close()
		a.Close()
		s.register(says{name: "a", host: "x", group: 1, topics: ordered("a:4", 1)})
		s.routes("orders", "a[0:x:1] stray[0:z:1] b:4;c:4")
	})
}

func TestSpareNameOutlastsTheLeader(t *testing.T) {
	play(t, func(s *scene) {
		leader := s.register(says{host: "x", group: 7})
		s.register(says{host: "y", id: 2, group: 7, spare: true})
		s.routes("orders", "a[0:x:1 2:y:1] a-spare[0:y:1]")
		leader.Close()
		s.routes("orders", "a[2:y:1] a-spare[0:y:1]")
	})
}

func TestOldClientsGetBareBrokerIDs(t *testing.T) {
	got := withBareIDs(transport.JSON(Group{Addresses: map[int]string{0: "[::1]:1", 12: "y:1"}, HTTP: map[int]string{0: "x:2"}})).Body
	if want := `{"brokerAddrs":{0:"[::1]:1",12:"y:1"},"brokerName":"","cluster":"","httpAddrs":{"0":"x:2"}}`; string(got) != want {
		t.Fatalf("got %s", got)
	}
}
