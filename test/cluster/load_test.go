//go:build linux

package cluster

import (
	"errors"
	"flag"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/test/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the workloads")
	rounds = flag.Int("rounds", 1, "how often each fault is made")
)

// load is producers and a consumer on every member, and the history of all that they saw.
type load struct {
	*group
	history *history.History
	stopped atomic.Bool
	running errgroup.Group
}

func (l *load) target(m *harness.Member) client.Target {
	return client.Target{
		Dial:       func(to netip.AddrPort) (net.Conn, error) { return net.DialTimeout("tcp", to.String(), patience) },
		NameServer: netip.MustParseAddrPort(m.NameServer), Broker: netip.MustParseAddrPort(m.Broker), History: l.history,
	}
}

var errRoutesMayLag = errors.New("a member's routes may lag, so the checker is not told of them")

func (g *group) startLoad() *load {
	g.t.Logf("seed %d", *seed)
	l := &load{group: g, history: history.New(time.Now, 72*time.Hour)}
	for i, m := range g.Members {
		target, rng := l.target(m), rand.New(rand.NewPCG(*seed, uint64(i)))
		dial, nameServer := target.Dial, target.NameServer
		target.Dial = func(to netip.AddrPort) (net.Conn, error) {
			if to == nameServer {
				return nil, errRoutesMayLag
			}
			return dial(to)
		}
		l.running.Go(func() (err error) {
			for ; err == nil && !l.stopped.Load(); time.Sleep(poll) {
				err = client.Workload{Steps: 30, Pause: 40 * time.Millisecond, MaxBody: 2000}.Run(target, rng)
			}
			return err
		})
	}
	g.t.Cleanup(func() { l.stopped.Store(true) })
	l.awaitSends()
	return l
}

const sendsPerStep = 50

func (l *load) awaitSends() {
	l.t.Helper()
	goal := l.history.Count(history.Send, history.OK) + sendsPerStep
	harness.Await(l.t, patience, "sends are acknowledged", func() bool { return l.history.Count(history.Send, history.OK) >= goal })
}

// verify reads everything back from each member in turn, as the leader.
func (l *load) verify(faults int) {
	l.t.Helper()
	l.awaitSends()
	l.stopped.Store(true)
	require.NoError(l.t, l.running.Wait())
	rng := rand.New(rand.NewPCG(*seed, 0))
	for _, m := range l.Members {
		if leader := l.leader(l.Members...); leader != m {
			_, err := leader.Cluster(l.ctx, "transfer", m.Address)
			require.NoError(l.t, err)
		}
		require.NoError(l.t, l.target(l.leader(l.Members...)).Verify(rng, history.Floor{Sends: faults * sendsPerStep, Commits: 1, Faults: faults}))
	}
	l.t.Logf("%d sends acknowledged, %d refused and %d one-way or in doubt", l.history.Count(history.Send, history.OK),
		l.history.Count(history.Send, history.Refused), l.history.Count(history.Send, history.Unknown))
}

// A fault returns once the group has got over it.
type fault func(l *load, leader *harness.Member)

func (l *load) awaitHeir(of *harness.Member) {
	l.t.Helper()
	l.leader(l.Others(of)...)
	l.awaitSends()
}

func (l *load) cutBothWays(a, b *harness.Member) {
	l.Cut(a, b)
	l.Cut(b, a)
}

var faults = map[string][]fault{
	"kills": {
		func(l *load, leader *harness.Member) {
			leader.Kill()
			l.awaitHeir(leader)
			l.restart(leader)
		},
		func(l *load, _ *harness.Member) {
			for _, m := range l.Members {
				m.Kill()
			}
			for _, m := range l.Members {
				l.restart(m)
			}
		},
	},
	"freezes": {
		func(l *load, leader *harness.Member) {
			leader.Freeze()
			l.awaitHeir(leader)
			leader.Thaw()
		},
		func(l *load, leader *harness.Member) {
			follower := l.Others(leader)[0]
			follower.Freeze()
			l.awaitSends()
			follower.Thaw()
		},
	},
	"cuts": {
		func(l *load, leader *harness.Member) {
			for _, m := range l.Others(leader) {
				l.cutBothWays(leader, m)
			}
			l.awaitHeir(leader)
			l.Heal()
		},
		func(l *load, leader *harness.Member) { // It hears the others, and they do not hear it.
			for _, m := range l.Others(leader) {
				l.Cut(leader, m)
			}
			l.awaitHeir(leader)
			l.Heal()
		},
		func(l *load, leader *harness.Member) {
			l.cutBothWays(leader, l.Others(leader)[0])
			l.awaitSends()
			l.Heal()
		},
	},
}

func TestFaultsUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	for name, series := range faults {
		t.Run(name, func(t *testing.T) {
			l := start(t, harness.GroupConfig{Voters: 3, Proxied: true}).startLoad()
			for range *rounds {
				for _, harm := range series {
					leader := l.leader(l.Members...)
					l.history.Fault()
					harm(l, leader)
					l.awaitSends()
				}
			}
			l.verify(*rounds * len(series))
		})
	}
}

func TestARollingRestartUnderLoadLosesNothing(t *testing.T) {
	l := start(t, harness.GroupConfig{Voters: 3}).startLoad()
	for range *rounds {
		// The leader goes first, so that another stop finds a leader too.
		leader := l.leader(l.Members...)
		for _, m := range append([]*harness.Member{leader}, l.Others(leader)...) {
			l.history.Fault()
			require.NoError(t, m.Terminate(l.ctx))
			l.awaitHeir(m)
			l.restart(m)
			l.leader(l.Members...)
		}
	}
	l.verify(*rounds * len(l.Members))
}
