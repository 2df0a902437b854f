package kafka

import (
	"slices"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

type rebalancing string

const (
	eager       rebalancing = "eager"       // With the range assignor.
	cooperative rebalancing = "cooperative" // With the sticky one.
)

// staticSessionMillis gives a static member time to come back.
const staticSessionMillis = 300_000

// member is a running member of the stage's group, and what has happened to it.
type member struct {
	way      rebalancing
	instance string // Makes it static.
	leave    func()

	mu       sync.Mutex
	owned    []int32
	givenUp  int
	received []record
}

func (s *stage) join(c stockClient, way rebalancing, instance string) *member {
	m := &member{way: way, instance: instance}
	m.leave = sync.OnceFunc(c.join(s, m))
	s.Cleanup(m.leave)
	return m
}

func (m *member) gain(partitions []int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = slices.Sorted(slices.Values(slices.Concat(m.owned, partitions)))
}

func (m *member) lose(partitions []int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = slices.DeleteFunc(slices.Clone(m.owned), func(p int32) bool { return slices.Contains(partitions, p) })
	m.givenUp += len(partitions)
}

func (m *member) receive(records ...record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.received = append(m.received, records...)
}

func (m *member) state() (owned []int32, givenUp int, received []record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.owned, m.givenUp, m.received
}

func (m *member) awaitOwning(s *stage, count int) (owned []int32) {
	s.Helper()
	harness.Until(s, patience, "the member has its share", func() error {
		owned, _, _ = m.state()
		return unless(len(owned) == count, owned)
	})
	return owned
}

// awaitValues returns all that the members have received, once it is at least count.
func awaitValues(s *stage, count int, members ...*member) (all []string) {
	s.Helper()
	harness.Until(s, patience, "the records have come", func() error {
		all = nil
		for _, m := range members {
			_, _, received := m.state()
			all = append(all, values(received)...)
		}
		return unless(len(all) >= count, len(all))
	})
	return all
}

const groupPartitions, roundRecords = 4, 8

// round sends to every partition, and requires that the group has had each record of all rounds once.
func (s *stage) round(number int, members ...*member) {
	s.Helper()
	s.fill(groupPartitions, numbered((number-1)*roundRecords, roundRecords, ""))
	s.awaitNoLag()
	require.ElementsMatch(s, values(numbered(0, number*roundRecords, "")), awaitValues(s, number*roundRecords, members...))
}

func membersShare(s *stage, c stockClient, way rebalancing) {
	s.createTopic(groupPartitions)
	first := s.join(c, way, "")
	s.round(1, first)

	second := s.join(c, way, "")
	require.ElementsMatch(s, []int32{0, 1, 2, 3}, slices.Concat(second.awaitOwning(s, 2), first.awaitOwning(s, 2)))
	_, givenUp, _ := first.state()
	require.Equal(s, map[rebalancing]int{eager: 4, cooperative: 2}[way], givenUp)
	s.round(2, first, second)

	first.leave()
	second.awaitOwning(s, 4)
	s.round(3, first, second)
}

func staticMemberReturns(s *stage, c stockClient) {
	s.createTopic(groupPartitions)
	// The first to join leads the group, which is the harder one to replace.
	leader := s.join(c, eager, "a")
	leader.awaitOwning(s, 4)
	other := s.join(c, eager, "b")
	other.awaitOwning(s, 2)
	share := leader.awaitOwning(s, 2)
	s.round(1, leader, other)

	leader.leave()
	returned := s.join(c, eager, "a")
	require.Equal(s, share, returned.awaitOwning(s, 2))
	s.round(2, leader, other, returned)
	_, givenUp, _ := other.state()
	require.Zero(s, givenUp, "the other member was disturbed")
}
