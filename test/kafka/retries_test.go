//go:build java

package kafka

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

func TestRetriesAreStoredOnceAfterLostReplies(t *testing.T) {
	retriesAreStoredOnce(newStage(t), func() {})
}

func TestRetriesAreStoredOnceAcrossACrash(t *testing.T) {
	s := newApogeeStage(t)
	alone := s.serveGroup(1).Members[0]
	retriesAreStoredOnce(s, func() { require.NoError(t, alone.Restart(s.ctx)) })
}

func TestRetriesAreStoredOnceAcrossAFailover(t *testing.T) {
	s := newApogeeStage(t)
	group := s.serveGroup(3)
	retriesAreStoredOnce(s, func() {
		leader, err := harness.Leader(s.ctx, group.Members...)
		require.NoError(t, err)
		leader.Kill()
	})
}

// serveGroup moves the stage to brokers whose ports no outgoing connection can take while they are down.
func (s *stage) serveGroup(voters int) *harness.Group {
	group, err := harness.StartGroup(s.ctx, harness.GroupConfig{Dir: s.TempDir(), Voters: voters})
	require.NoError(s, err)
	s.Cleanup(func() {
		group.Kill()
		for _, m := range group.Members {
			if s.Failed() {
				s.Logf("logs of %s:\n%s", m.IP, m.Logs())
			}
		}
	})
	s.addrs = nil
	for _, m := range group.Members {
		s.addrs = append(s.addrs, m.Kafka)
	}
	return group
}

// retriesAreStoredOnce lets a disaster strike while a default producer's batches
// are stored and unanswered. A group reads on throughout.
func retriesAreStoredOnce(s *stage, disaster func()) {
	const each = 100 // About seven batches, of which five may be in flight.
	records := numbered(0, 3*each, strings.Repeat(".", 1000))
	s.createTopic(1)
	member := s.join(java{}, eager, "")
	network := newLossyNetwork(s)
	producer := s.via(network.addrs...).open("Producer", nil)
	defer producer.close()
	offsets, err := producer.send(records[:each])
	require.NoError(s, err)
	awaitValues(s, each, member)

	lose := network.withholdReplies()
	defer lose()
	var retried []int64
	var sending sync.WaitGroup
	sending.Go(func() { retried, err = producer.send(records[each : 2*each]) })
	s.awaitEnds("a batch is stored", func(ends map[int32]int64) bool { return ends[0] > each })
	disaster()
	lose()
	sending.Wait()
	require.NoError(s, err)
	require.Positive(s, call[float64](producer, "Retries", nil))
	later, err := producer.send(records[2*each:])
	require.NoError(s, err)

	for i, offset := range slices.Concat(offsets, retried, later) {
		require.EqualValues(s, i, offset)
	}
	require.Equal(s, values(records), values(franzGo{}.read(s, 0, len(records))))
	s.awaitNoLag()
	// What the member had not committed at the disaster may come again.
	harness.Until(s, patience, "the member has had every record", func() error {
		distinct := slices.Compact(slices.Sorted(slices.Values(awaitValues(s, len(records), member))))
		return unless(len(distinct) == len(records), len(distinct))
	})
}

// lossyNetwork is a proxy before each node. It puts its own addresses in the
// nodes' replies, so that a client stays on it.
type lossyNetwork struct {
	addrs []string
	mu    sync.Mutex
	lost  chan struct{} // While it is set, replies wait for its closing and are then lost.
}

func newLossyNetwork(s *stage) *lossyNetwork {
	n := new(lossyNetwork)
	n.mu.Lock()
	defer n.mu.Unlock()
	nodes := s.addrs
	for _, node := range nodes {
		proxy := harness.ServeProxy(s.T, harness.ProxyConfig{Target: node, Drop: func(reply []byte) bool {
			n.mu.Lock()
			lost := n.lost
			n.mu.Unlock()
			if lost != nil {
				<-lost
				return true
			}
			for i, node := range nodes {
				copy(reply, bytes.ReplaceAll(reply, onTheWire(node), onTheWire(n.addrs[i])))
			}
			return false
		}})
		n.addrs = append(n.addrs, proxy.Addr())
	}
	return n
}

func onTheWire(addr string) []byte {
	parsed := netip.MustParseAddrPort(addr)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

// withholdReplies lasts until lose, which ends the connections that have had any.
func (n *lossyNetwork) withholdReplies() (lose func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lost = make(chan struct{})
	return sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		close(n.lost)
		n.lost = nil
	})
}
