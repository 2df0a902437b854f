package relay

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
)

// serveStreams has a member say who it is and whom it sees, on each connection that it serves.
func (m *member) serveStreams() (port netip.AddrPort, stop func() error) {
	r := m.rig
	m.stop() // The rig has one peer port for all services.
	keeper, err := door.NewKeeper(door.Config{Closed: func() bool { return false }, Refused: func(string) {}, Log: slog.New(slog.DiscardHandler)})
	r.must(err)
	port = netip.AddrPortFrom(m.address.Addr(), 8081)
	own, err := r.network.Listen("tcp", port.String())
	r.must(err)
	room := door.NewRoom("connections", maxConnections)
	guard := func(inner net.Listener, way door.Way) net.Listener {
		return keeper.Guard(inner, door.Port{Way: way, Room: room, Silence: time.Second})
	}
	listener := AtLeader(m, "grpc", guard(own, door.Direct), guard(m.Listen("grpc"), door.Introduced))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				fmt.Fprintln(conn, m.self.ID, conn.RemoteAddr(), conn.LocalAddr())
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return port, listener.Close
}

func TestWholeConnectionsReachTheLeaderAndEndWithItsReign(t *testing.T) {
	inRig(t, func(r *rig) {
		var ports []netip.AddrPort
		for _, m := range r.members() {
			port, stop := m.serveStreams()
			defer stop() //nolint:errcheck // The test is over.
			ports = append(ports, port)
		}
		for i, leader := range []*member{r.a, r.b} {
			var conns []net.Conn
			for _, port := range ports {
				conn, err := r.network.Dial(port)
				r.must(err)
				defer conn.Close()
				fmt.Fprint(conn, "hello")
				var by uint64
				var client, reached string
				if _, err = fmt.Fscanln(conn, &by, &client, &reached); by != leader.self.ID || client != conn.LocalAddr().String() || reached != port.String() {
					t.Errorf("member %d sees %s at %s (%v), and should be %d", by, client, reached, err, leader.self.ID)
				}
				conns = append(conns, conn)
			}
			r.elect(r.members()[i+1], r.members()...)
			for _, conn := range conns {
				r.must(conn.SetDeadline(time.Now().Add(time.Minute)))
				_, err := io.ReadAll(conn)
				r.must(err)
			}
		}
	})
}

func TestWholeConnectionWaitsForTheNextLeader(t *testing.T) {
	inRig(t, func(r *rig) {
		r.a.stop()
		port, stopB := r.b.serveStreams()
		_, stopC := r.c.serveStreams()
		defer stopB() //nolint:errcheck // The test is over.
		defer stopC() //nolint:errcheck // The test is over.
		conn, err := r.network.Dial(port)
		r.must(err)
		defer conn.Close()
		fmt.Fprint(conn, "hello")
		time.Sleep(electionPatience / 4)
		r.b.see(cluster.Following, nil)
		time.Sleep(electionPatience / 4)
		r.elect(r.c, r.b, r.c)
		var by uint64
		if _, err := fmt.Fscan(conn, &by); by != r.c.self.ID {
			t.Errorf("it is served by member %d: %v", by, err)
		}
	})
}
