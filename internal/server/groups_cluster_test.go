package server_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

const clusterSecret = "0123456789abcdef0123456789abcdef"

func withSecret(c *server.Config) { c.Security.Secret = clusterSecret }

var replicas = []string{"a", "b", "c"}

func (m *masters) peerAddress(name string) string {
	return netip.AddrPortFrom(m.newConfig(name).IP, server.DefaultConfig().BrokerPort+1).String()
}

// runCluster gives test one broker group of three replicas, which a leads.
func runCluster(t *testing.T, test func(*masters), options ...func(*server.Config)) {
	t.Helper()
	runMasters(t, "", func(m *masters) {
		for _, name := range replicas {
			m.startMaster(name, func(c *server.Config) {
				host := m.Network.Host(c.IP)
				c.Listen, c.Dial, c.Names = host.Listen, host.Dial, server.DefaultNames()
				for _, peer := range replicas {
					c.Peers = append(c.Peers, m.peerAddress(peer))
				}
				withSecret(c)
				for _, option := range options {
					option(c)
				}
			})
		}
		m.Must(m.running["a"].Member().Init(m.Context()))
		m.giveLead("a")
		test(m)
	})
}

func (m *masters) giveLead(name string) {
	m.Helper()
	time.Sleep(3 * time.Second)
	for leader, s := range m.running {
		if s.Member().View().Role == cluster.Leading {
			if leader != name {
				m.Must(s.Member().Transfer(m.Context(), m.peerAddress(name)))
				synctest.Wait() // The heir takes changes once its first entry is applied.
			}
			return
		}
	}
	m.Fatal("there is no leader")
}

func TestWaitingPullIsReleasedWhenTheLeadMoves(t *testing.T) {
	runCluster(t, func(m *masters) {
		c := m.master("a").joinAs("a")
		held := c.start(longPoll(0))
		m.giveLead("b")
		moved := time.Now()
		equal(m, "next", c.await(wire.PullRetryImmediately, held).number("nextBeginOffset"), 0)
		equal(m, "soon", time.Since(moved) < time.Second, true)
	})
}

func TestResetFollowsTheLead(t *testing.T) {
	runCluster(t, func(m *masters) {
		c := m.master("c")
		c.do(send("a"))
		c.do(consumer{kind: "CONSUME_ACTIVELY"}.heartbeat())
		c.do(pull(0))
		c.do(commit(1))
		m.Server = m.running["a"]
		m.resetTo(0)
		m.giveLead("b")
		time.Sleep(time.Second)
		c.do(commit(1))
		equal(m, "next", c.expect(wire.PullOffsetMoved, pull(1)).number("nextBeginOffset"), 0)
	})
}

func TestLeaderThatIsCutOffGivesNoAnswerThatMayBeStale(t *testing.T) {
	runCluster(t, func(m *masters) {
		m.master("a").joinAs("a").do(send("a"))
		questions := map[string]request{
			"the end": about(wire.GetMaxOffset), "the offset": about(wire.QueryConsumerOffset), "the list": about(wire.GetConsumerList),
			"a lock": locking(wire.LockQueues, "client-a", 0), "a move": pull(5),
		}
		for _, other := range replicas[1:] {
			defer m.Network.Cut(m.configs["a"].IP, m.configs[other].IP)()
			defer m.Network.Cut(m.configs[other].IP, m.configs["a"].IP)()
		}
		replies := map[string]<-chan frame{}
		for what, q := range questions {
			replies[what] = m.master("a").start(q)
		}
		time.Sleep(10 * time.Second)
		for what, reply := range replies {
			if isPending(reply) {
				continue
			}
			if code := (<-reply).Code; code == wire.Success || code == wire.PullOffsetMoved {
				m.Errorf("%s was answered with code %d", what, code)
			}
		}
	})
}
