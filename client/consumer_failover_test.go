package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/network"
)

// voter is a member of a broker group whose connections can fall silent.
type voter struct {
	*server.Server
	frozen atomic.Bool
}

type voterListener struct {
	net.Listener
	voter *voter
}

func (l voterListener) Accept() (net.Conn, error) { return l.voter.wrap(l.Listener.Accept()) }

func (v *voter) wrap(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return voterConn{conn, v}, nil
}

type voterConn struct {
	net.Conn
	voter *voter
}

func (c voterConn) Read(b []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(b); err != nil || !c.voter.frozen.Load() {
			return n, err
		}
	}
}

func (c voterConn) Write(b []byte) (int, error) {
	if c.voter.frozen.Load() {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

// Close leaves a frozen member's sockets open, as a stopped process does.
func (c voterConn) Close() error {
	if c.voter.frozen.Load() {
		return c.SetDeadline(time.Now())
	}
	return c.Conn.Close()
}

// startVoters returns a founded group of three, and a way to make its clients.
func startVoters(s *scene) (voters []*voter, connect func() *host) {
	var memory network.Network
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		return memory.Dial(netip.MustParseAddrPort(address))
	}
	var peers, nameServers []string
	for i := range 3 {
		peers = append(peers, fmt.Sprintf("127.0.0.%d:10912", i+1))
	}
	for _, peer := range peers {
		v, config := new(voter), server.DefaultConfig()
		config.IP, config.Peers, config.FS, config.DataDir = netip.MustParseAddrPort(peer).Addr(), peers, disk.New(), "/data"
		config.SegmentSize, config.DiskReserve = 1<<20, 2<<20
		config.Listen = func(network, address string) (net.Listener, error) {
			l, err := memory.Listen(network, address)
			return voterListener{l, v}, err
		}
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			return v.wrap(dial(ctx, network, address))
		}
		var err error
		v.Server, err = server.Start(s.Context(), config)
		s.ok(err)
		s.Cleanup(func() { s.ok(v.Close()) })
		voters, nameServers = append(voters, v), append(nameServers, v.Addresses().NameServer.String())
	}
	s.ok(voters[0].Member().Init(s.Context()))
	return voters, func() *host {
		c, err := client.New(strings.Join(nameServers, ","), client.WithDialer(dial), client.WithLogger(slog.New(slog.NewTextHandler(s.Output(), nil))))
		s.ok(err)
		s.Cleanup(func() { s.ok(c.Close()) })
		return &host{Client: c, s: s}
	}
}

func awaitLeader(among []*voter) *voter {
	for ; ; time.Sleep(10 * time.Millisecond) {
		for _, v := range among {
			if v.Member().View().Role == cluster.Leading {
				return v
			}
		}
	}
}

func TestConsumersResumeSoonAfterAChangeOfLeader(t *testing.T) {
	for name, fault := range map[string]func(*voter){
		"stopped": func(v *voter) { _ = v.Close() },
		"frozen":  func(v *voter) { v.frozen.Store(true) },
	} {
		// An idle consumer has nothing to commit, so only its held pulls are there to notice.
		for _, idle := range []time.Duration{0, 5 * time.Second} {
			t.Run(fmt.Sprint(name, ",idle=", idle), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					s := &scene{T: t}
					voters, connect := startVoters(s)
					old := awaitLeader(voters)
					var l ledger
					for range 2 {
						connect().consume(client.ConsumerConfig{Ordered: idle > 0}, l.handle)
					}
					s.producer = connect()
					time.Sleep(5 * time.Second)
					s.send(8)
					s.equal(len(l.seenAfter(idle+100*time.Millisecond)), 8)

					fault(old)
					awaitLeader(slices.DeleteFunc(slices.Clone(voters), func(v *voter) bool { return v == old }))
					elected := time.Now()
					s.send(8)
					for len(l.seenAfter(10*time.Millisecond)) < 16 && time.Since(elected) < time.Minute {
					}
					if took := time.Since(elected); took > 1500*time.Millisecond {
						s.Errorf("resumed %v after the election", took)
					}
					s.equal(sorted(l.seenAfter(15*time.Second)), sorted(numbered(0, 16)))
					old.frozen.Store(false)
				})
			})
		}
	}
}

func TestFailuresOnTheirWayOutlastAChangeOfLeaderAndAHandOver(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const count = 60
		s := &scene{T: t}
		voters, connect := startVoters(s)
		old := awaitLeader(voters)
		s.producer = connect()
		time.Sleep(5 * time.Second)
		s.send(count)

		var failed, retried ledger
		var calls atomic.Int32
		frozen, config := make(chan struct{}), client.ConsumerConfig{Start: client.FromStart(), Workers: 1}
		handler := func(ctx context.Context, m *client.Delivery) error {
			if m.Retries > 0 {
				return retried.handle(ctx, m)
			}
			if calls.Add(1) == count/2 {
				old.frozen.Store(true)
				close(frozen)
			}
			return errors.Join(failed.handle(ctx, m), errHandler)
		}
		first := connect().consume(config, handler)
		<-frozen
		synctest.Wait()
		s.ok(first.Close(s.Context()))
		connect().consume(config, handler)

		s.equal(sorted(retried.seenAfter(30*time.Second)), sorted(numbered(0, count)))
		s.equal(sorted(failed.seenAfter(0)), sorted(numbered(0, count)))
		old.frozen.Store(false)
	})
}
