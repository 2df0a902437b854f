package server_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func describeQueues(queues []*pb.MessageQueue) string {
	var lines []string
	for _, q := range queues {
		line := fmt.Sprint(q.Broker.Name, " ", q.Broker.Endpoints.Scheme)
		for _, a := range q.Broker.Endpoints.Addresses {
			line += fmt.Sprintf(" %s:%d", a.Host, a.Port)
		}
		lines = append(lines, line)
	}
	return strings.Join(slices.Compact(lines), ", ")
}

// route asks as a client that was given one address, if host is not empty.
func (c *rpc) route(host string, port int32) string {
	c.Helper()
	named := &pb.Endpoints{Scheme: pb.AddressScheme_DOMAIN_NAME, Addresses: []*pb.Address{{Host: host, Port: port}}}
	if _, err := netip.ParseAddr(host); err == nil {
		named.Scheme = pb.AddressScheme_IPv4
	}
	var route pb.QueryRouteResponse
	var assigned pb.QueryAssignmentResponse
	c.call("QueryRoute", &pb.QueryRouteRequest{Topic: resource("orders"), Endpoints: named}, &route)
	c.call("QueryAssignment", &pb.QueryAssignmentRequest{Topic: resource("orders"), Group: resource("billing"), Endpoints: named}, &assigned)
	var queues []*pb.MessageQueue
	for _, a := range assigned.Assignments {
		queues = append(queues, a.MessageQueue)
	}
	equal(c, "assignment", describeQueues(queues), describeQueues(route.MessageQueues))
	return describeQueues(queues)
}

func advertising(rule string) func(*server.Config) {
	return func(c *server.Config) { c.Advertise, _ = advertise.Parse([]string{rule}) }
}

func (m *masters) rpcOf(name string) *rpc { return m.rpcAt(m.running[name].Addresses().GRPC) }

func TestGRPCRouteOfALoneBrokerIsWhatTheClientHasReached(t *testing.T) {
	run(t, func(r *rig) {
		// Java's default.
		c := r.rpcAt(r.Server.Addresses().GRPC, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})))
		equal(r, "behind a mapped port", c.route("mq.example", 443), "broker-a DOMAIN_NAME mq.example:443")
		equal(r, "with nothing named", c.route("", 0), "broker-a IPv4 192.0.2.7:8081")
	}, advertising("192.0.2.7:20911"))
}

func TestGRPCClientOfAFollowerGoesOnAcrossFailover(t *testing.T) {
	runCluster(t, func(m *masters) {
		time.Sleep(time.Second)
		c := m.rpcOf("c").subscribed("orders")
		equal(m, "behind a balancer", c.route("127.0.0.4", 8081), "broker-a IPv4 127.0.0.4:8081")
		equal(m, "route", c.route("127.0.0.3", 8081), "broker-a IPv4 127.0.0.1:8081 127.0.0.2:8081 127.0.0.3:8081")
		equal(m, "route of Node.js", m.rpcOf("c").with("x-mq-language", "HTTP").route("127.0.0.3", 8081), "broker-a IPv4 127.0.0.3:8081")
		c.send(letter("acknowledged"))
		c.call("AckMessage", acking(handleOf(c.receive(receiving("orders"))[0])), new(pb.AckMessageResponse))
		c.send(letter("in flight"))
		inFlight := handleOf(c.receive(receiving("orders"))[0])
		c.send(letter("retried"))

		m.giveLead("b")
		m.stopMaster("a")
		time.Sleep(time.Second)
		equal(m, "route", c.route("127.0.0.3", 8081), "broker-a IPv4 127.0.0.2:8081 127.0.0.1:8081 127.0.0.3:8081")
		c.send(letter("retried"))
		c.call("AckMessage", acking(inFlight), new(pb.AckMessageResponse))
		equal(m, "left", sortedBodies(c.drain("orders")), "retried")
	})
}

func TestGRPCRouteCoversAllBrokerGroups(t *testing.T) {
	runMasters(t, "a", func(m *masters) {
		m.startMaster("b", advertising("192.0.2.7"))
		c := m.rpcOf("a")
		const both = "a IPv4 127.0.0.1:8081, b IPv4 192.0.2.7:8081"
		equal(m, "route", c.route("balancer.example", 8081), both)
		m.stopMaster("b")
		time.Sleep(5 * time.Second)
		equal(m, "without b", c.route("balancer.example", 8081), "a IPv4 127.0.0.1:8081")
		for i, n := range m.names {
			n.Close()
			defer m.startNameServer(i)
		}
		time.Sleep(5 * time.Second)
		equal(m, "without name servers", c.route("balancer.example", 8081), "a IPv4 127.0.0.1:8081")
	})
}

func TestGRPCRecallAndOrderedSendsReachTheRightBrokerGroup(t *testing.T) {
	runMasters(t, "a b", func(m *masters) {
		for name := range m.running {
			_, err := adminclient.Call[admin.Topic](m.Context(), m.admin(name), http.MethodPut, "topics/orders",
				map[string]any{"queues": 2, "ordered": true, "layout": map[string]int{"a": 2, "b": 2}})
			m.Must(err)
		}
		time.Sleep(time.Second)
		a, b := m.rpcOf("a").subscribed("orders"), m.rpcOf("b").subscribed("orders")
		timed := b.send(letter("timed", dueIn(time.Second)))
		a.call("RecallMessage", recalling(timed), new(pb.RecallMessageResponse))

		for _, key := range []string{"0", "1", "2", "3"} {
			equal(m, "hash", fmt.Sprint(wire.JavaHash(key)%4), key)
			a.send(letter(key+"a", inGroup(key)))
			b.send(letter(key+"b", inGroup(key)))
		}
		equal(m, "on a", sortedBodies(a.drain("orders")), "0a 0b 1a 1b")
		equal(m, "on b", sortedBodies(b.drain("orders")), "2a 2b 3a 3b")

		m.stopMaster("b")
		a.is(a.status("SendMessage", letter("late", inGroup("3"))), pb.Code_HA_NOT_AVAILABLE, "broker group")
	})
}
