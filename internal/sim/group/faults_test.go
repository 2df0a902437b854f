package group

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

// nemesis harms a world from one goroutine. Up to two faults last at a time.
type nemesis struct {
	*world
	// longest is how far clocks may jump.
	longestJump time.Duration
	jumped      bool
	wiped       bool
	requests    sync.WaitGroup
}

// faults each return what ends them.
var faults = []struct {
	name  string
	begin func(n *nemesis, victim *machine) (end func())
}{
	{"kill", func(_ *nemesis, m *machine) func() { m.kill(); return m.revive }},
	{"power cut", func(n *nemesis, m *machine) func() {
		// Nobody is told that its connections have ended.
		heal := m.cutOff(n.ips()...)
		m.powerCut()
		return inTurn(heal, m.revive)
	}},
	{"power cut of all", func(n *nemesis, _ *machine) func() {
		var revivals []func()
		for _, m := range n.running() {
			m.powerCut()
			revivals = append(revivals, m.revive)
		}
		return inTurn(revivals...)
	}},
	{"split", func(n *nemesis, m *machine) func() { return m.cutOff(n.ips()...) }},
	{"one cut link", func(n *nemesis, m *machine) func() { return m.cutOff(n.pick().ip) }},
	{"one-way cut", func(n *nemesis, m *machine) func() {
		var heals []func()
		inbound := n.intN(2) == 0
		for _, other := range n.ips() {
			from, to := m.ip, other
			if inbound {
				from, to = to, from
			}
			heals = append(heals, n.network.Cut(from, to))
		}
		return inTurn(heals...)
	}},
	{"hung disk", func(_ *nemesis, m *machine) func() { return m.disk.BlockSyncs(logFiles) }},
	// Its replica stands still at its next write, and so goes on believing that it leads.
	{"pause", func(n *nemesis, m *machine) func() {
		return inTurn(m.cutOff(append(n.ips(), clientIP)...), m.freezeDisk())
	}},
	{"pause of the replica alone", func(n *nemesis, m *machine) func() { return inTurn(m.cutOff(n.ips()...), m.freezeDisk()) }},
	{"clock jump", func(n *nemesis, m *machine) func() {
		n.jumped = true
		m.skew.Store(int64(n.upTo(2*n.longestJump) - n.longestJump))
		return func() { m.skew.Store(0) }
	}},
	{"restart", func(_ *nemesis, m *machine) func() {
		// It may wait for a disk that hangs, and is killed if it takes too long.
		m.beginStop(m.server)
		return inTurn(m.kill, m.revive)
	}},
	{"transfer", func(n *nemesis, _ *machine) func() {
		n.ask(func(ctx context.Context, leader *cluster.Node) error { return leader.Transfer(ctx, "") })
		return func() {}
	}},
	{"wipe", func(n *nemesis, m *machine) func() {
		if n.wiped {
			return func() {}
		}
		n.wiped = true
		m.wipe()
		return m.revive
	}},
	{"new member, and another goes", func(n *nemesis, m *machine) func() {
		joiner := n.newMachine()
		joiner.config.Peers = m.config.Peers
		joiner.start()
		n.ask(func(ctx context.Context, leader *cluster.Node) error { return leader.Add(ctx, joiner.address()) })
		return func() {
			n.ask(func(ctx context.Context, leader *cluster.Node) error {
				if voters := slices.DeleteFunc(slices.Clone(leader.View().Members), func(m cluster.Member) bool { return !m.Voter }); len(voters) <= 3 {
					return nil
				}
				return leader.Remove(ctx, m.address())
			})
		}
	}},
}

func (m *machine) freezeDisk() (thaw func()) {
	thawed := make(chan struct{})
	m.disk.Intercept(func(op disk.Op) error {
		if strings.HasPrefix(op.Path, dataDir+"/log/") {
			<-thawed
		}
		return nil
	})
	return func() { close(thawed) }
}

// revive starts a machine that is down. A removed member refuses, which is as it should be.
func (m *machine) revive() {
	if m.server == nil {
		if err := m.tryStart(); !isRemoval(err) {
			m.must("start", err)
		}
	}
}

func isRemoval(err error) bool {
	return err != nil && strings.Contains(err.Error(), "has been removed")
}

func (n *nemesis) pick() *machine {
	all := n.all()
	return all[n.intN(len(all))]
}

// ask makes an operator's request in the background. The faults may well defeat it.
func (n *nemesis) ask(request func(context.Context, *cluster.Node) error) {
	leader := n.leader()
	if leader == nil {
		return
	}
	node := leader.node()
	n.requests.Go(func() {
		err := request(context.Background(), node)
		n.tell("the request ends with %v", err)
		for _, expected := range []error{nil, cluster.ErrRefused, cluster.ErrNoLeader, cluster.ErrInDoubt, context.DeadlineExceeded, context.Canceled} {
			if errors.Is(err, expected) {
				return
			}
		}
		n.Errorf("an operator's request: %v", err)
	})
}

// harm brings on some faults, and ends them all.
func (n *nemesis) harm(rounds int, longest time.Duration) {
	for range rounds {
		time.Sleep(n.upTo(500 * time.Millisecond))
		var ends []func()
		for range 1 + n.intN(2) {
			fault, victim := faults[n.intN(len(faults))], n.leader()
			if victim == nil || n.intN(3) == 0 {
				victim = n.pick()
			}
			n.tell("%s at %s", fault.name, victim.ip)
			tally.Add(fault.name, 1)
			ends = append(ends, fault.begin(n, victim))
			n.History.Fault()
			// Mostly short, to meet the aftermath of the other.
			time.Sleep(n.upTo(longest) >> (4 * n.intN(2)))
		}
		// Last first, since a machine cannot start on a disk that hangs.
		n.tell("the faults end")
		slices.Reverse(ends)
		inTurn(ends...)()
	}
	n.requests.Wait()
}

// mustAllBeWell lets only removed members have stopped by themselves.
func (w *world) mustAllBeWell() {
	w.Helper()
	for _, m := range w.running() {
		if m.hasFailed() {
			if err := m.tryStop(); !isRemoval(err) {
				w.Fatalf("%s has failed: %v", m.ip, err)
			}
		}
	}
}

func (w *world) brokerPorts() (ports []netip.AddrPort) {
	for _, ip := range w.ips() {
		ports = append(ports, netip.AddrPortFrom(ip, w.config.BrokerPort))
	}
	return ports
}
