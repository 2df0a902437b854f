package server_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

// mustHaveCounted needs the tenants' accounts.
func (r *rig) mustHaveCounted(limit string) {
	r.Helper()
	socket, key := r.Socket(r.Server.Addresses().HTTP), keyOfTenant(asMonitor)
	fmt.Fprintf(socket, "GET /metrics HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n", key.Token(time.Now().Add(time.Minute)))
	page, _ := io.ReadAll(socket)
	if !strings.Contains(string(page), fmt.Sprintf("apogee_refused_total{limit=%q}", limit)) {
		r.Fatalf("no refusal by %s is counted in %.200q", limit, page)
	}
}

func rivalSend(body string) request { return send(body).with("b", "rival%orders").by(asRival) }

func TestStrangersHaveLittleTimeAndFewBytes(t *testing.T) {
	runTenants(t, func(r *rig) {
		stranger, known, largest := r.connect(), r.connect(), strings.Repeat("x", 4<<20)
		known.do(send(largest).inShop().by(asShop))
		stranger.expect(wire.NoPermission, pull(0))
		time.Sleep(29 * time.Second)
		stranger.expect(wire.NoPermission, pull(0))
		time.Sleep(2 * time.Second)
		equal(r, "closed", stranger.isClosed(), true)
		r.mustHaveCounted("unauthenticated-time")

		stranger = r.connect()
		stranger.expect(wire.NoPermission, send(largest))
		_, _ = stranger.tryStart(send(largest))
		equal(r, "closed", stranger.isClosed(), true)
		r.mustHaveCounted("unauthenticated-bytes")
		known.do(send(largest).inShop().by(asShop))
		known.do(send(largest).inShop().by(asShop))
	})
}

func TestFollowerLearnsWhoIsNoStranger(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.giveAccounts("a", loneOperator())
		stranger, known := m.master("b"), m.master("b")
		stranger.expect(wire.NoPermission, send("a"))
		known.do(send("a").by(asOperator))
		time.Sleep(31 * time.Second)
		equal(m, "closed", stranger.isClosed(), true)
		known.do(send("b").by(asOperator))
	})
}

func TestNeitherStrangersNorOneAccountTakeAllConnections(t *testing.T) {
	const limit = 20
	runTenants(t, func(r *rig) {
		r.restartWith(func(c *server.Config) { c.MaxConnections = limit })
		for range 3 * limit {
			r.Socket(r.Server.Addresses().GRPC)
			r.Socket(r.Server.Addresses().NameServer)
			time.Sleep(time.Millisecond)
		}
		var shops []*conn
		for range limit * 4 / 5 {
			shops = append(shops, r.connect())
			shops[len(shops)-1].do(send("a").inShop().by(asShop))
		}
		r.mustHaveCounted("unauthenticated-connections")
		greedy := r.connect()
		greedy.refuses(wire.SystemBusy, "shop has its share", send("a").inShop().by(asSender))
		r.mustHaveCounted("account-connections")
		r.connect().do(rivalSend("a"))

		shops[0].socket.Close()
		time.Sleep(time.Second)
		shops[1].socket.Close()
		time.Sleep(time.Second)
		r.connect().do(send("a").inShop().by(asShop))
	})
}

func TestFullServerSaysSoAndStillServesOperators(t *testing.T) {
	run(t, func(r *rig) {
		first := r.connect()
		first.do(send("a"))
		r.connect().do(send("b"))
		r.connect().refuses(wire.SystemBusy, "--max-connections", send("c"))
		mustSay(r, greetGRPC(r.Socket(r.Server.Addresses().GRPC)), "--max-connections")
		mustSay(r, getOver(r.Socket(r.Server.Addresses().HTTP), "/metrics"), `apogee_refused_total{limit="connections"} 2`)
		first.socket.Close()
		time.Sleep(time.Second)
		equal(r, "stored", r.connect().do(pull(0)).bodies(), "a b")
	}, func(c *server.Config) { c.MaxConnections = 2 })
}

func TestSlowTransfersOfOneAccountDoNotHoldUpAnothersLargeMessages(t *testing.T) {
	runTenants(t, func(r *rig) {
		const step = 128 << 10
		body := strings.Repeat("x", 4<<20)
		large, rival := send(body).inShop().by(asShop), r.connect()
		r.connect().do(large)
		rival.do(rivalSend("a"))
		var slow sync.WaitGroup
		defer slow.Wait()
		join := func(address netip.AddrPort, first request) net.Conn {
			socket := r.Socket(address)
			_, _ = socket.Write(first.inShop().by(asShop).encode(1))
			return socket
		}
		frame := large.encode(2)
		for range 12 {
			up, down := join(r.Server.Addresses().Broker, about(wire.GetMaxOffset)), join(r.Server.Addresses().Broker, pull(0))
			defer up.Close()
			defer down.Close()
			slow.Go(func() {
				for piece := range slices.Chunk(frame, step) {
					_, _ = up.Write(piece)
					time.Sleep(250 * time.Millisecond)
				}
			})
			slow.Go(func() {
				for err := error(nil); err == nil; time.Sleep(250 * time.Millisecond) {
					_, err = io.CopyN(io.Discard, down, step)
				}
			})
		}
		time.Sleep(3 * time.Second)
		began := time.Now()
		rival.do(rivalSend(body))
		equal(r, "pulled", len(rival.do(pull(1).with("topic", "rival%orders").with("consumerGroup", "rival%g").by(asRival)).bodies()), len(body))
		equal(r, "wait in fake time", time.Since(began), 0)
		r.mustHaveCounted("bytes-in-flight")
	})
}

func TestOneAccountCannotTakeAllQueues(t *testing.T) {
	runTenants(t, func(r *rig) {
		const most = 1 << 16
		create := func(account string, number int) request {
			return putTopic(most).with("topic", fmt.Sprint(account, "%", number)).by(account)
		}
		shop := r.connect()
		for number := range 6 {
			shop.do(create(asShop, number))
		}
		shop.refuses(wire.SystemBusy, "has its share", create(asShop, 6))
		r.mustHaveCounted("account-queues")
		rival := r.connect()
		rival.do(create(asRival, 0))
		rival.refuses(wire.SystemBusy, "500000 queues at most", create(asRival, 1))
		r.mustHaveCounted("queues")
	})
}

func TestOneAccountCannotTakeAllHeldPulls(t *testing.T) {
	runTenants(t, func(r *rig) {
		// A long filter that differs from the last makes a pull count as many.
		var heavy [2]request
		for i := range heavy {
			heavy[i] = longPoll(0).inShop().with("subscription", strings.Repeat("x", 30<<10+i)).by(asShop)
		}
		refused := 0
		for range 5 {
			c := r.connect()
			var last <-chan frame
			for i := range 150 {
				last = c.start(heavy[i%2])
			}
			if !isPending(last) {
				c.await(wire.SystemBusy, last)
				refused++
			}
		}
		equal(r, "connections that met a limit", refused, 5)
		r.connect().refuses(wire.SystemBusy, "gets a share", heavy[1])
		r.mustHaveCounted("held-polls")
		rival := longPoll(0).with("topic", "rival%orders").with("consumerGroup", "rival%g").with("subscription", strings.Repeat("x", 30<<10))
		equal(r, "another's is held", isPending(r.connect().start(rival.by(asRival))), true)
	})
}
