package coordinator

import (
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/rebalance"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	// rivalry is how long after a look-alike's fetch nobody can tell which one is the member.
	rivalry = time.Minute
	// maxSeats is shared by accounts. A seat takes thirty times the bytes that assign it.
	maxSeats = 250_000
)

// Fetcher is a connection that fetches.
type Fetcher struct {
	Host   netip.Addr
	closed atomic.Bool
}

// Close says that the connection has ended, and so is nobody's rival.
func (f *Fetcher) Close() { f.closed.Store(true) }

// seats tell for which group a fetch is. It names none, and comes on another connection
// than the member's, so all there is to go by is who has been assigned the partition.
type seats struct {
	byReader map[reader][]*seat
	byMember map[memberName][]*seat
	pool     *share.Pool
	// standing are the members for some of whose topics there was no seat left.
	standing map[memberName]bool
}

// reader is all that a member's fetches have in common with its join.
type reader struct {
	clientID, account, topic string
	host                     netip.Addr
}

type memberName struct{ group, id string }

// seat is a member's partitions of one topic.
type seat struct {
	reader
	group, who string
	partitions []int32
	fetches    map[int32]lastFetch
}

type lastFetch struct {
	by *Fetcher
	at time.Time
	// contested is when two open connections last fetched in turn.
	contested time.Time
}

func newSeats() seats {
	return seats{map[reader][]*seat{}, map[memberName][]*seat{}, &share.Pool{Limit: maxSeats}, map[memberName]bool{}}
}

// NameOf is how operators see a client. Its id alone is often its library's default.
func NameOf(client rebalance.Client) string {
	return shorten(client.ClientID) + "@" + client.Host().String()
}

// set replaces a member's seats. A nil member has gone.
func (s *seats) set(g *group, id string, m *rebalance.Member) {
	name, holder := memberName{g.name, id}, s.pool.Of(g.sharer)
	holder.Return(int64(len(s.byMember[name])))
	delete(s.standing, name)
	for _, old := range s.byMember[name] {
		if s.byReader[old.reader] = slices.DeleteFunc(s.byReader[old.reader], func(other *seat) bool { return other == old }); len(s.byReader[old.reader]) == 0 {
			delete(s.byReader, old.reader)
		}
	}
	if delete(s.byMember, name); m == nil || g.Header().ProtocolType != rebalance.Consumers {
		return
	}
	who, host := NameOf(m.Client), m.Host()
	for topic, partitions := range maps.Collect(rebalance.Partitions(m.Assignment)) {
		if !holder.Take(1) {
			s.standing[name] = true
			return
		}
		added := &seat{reader: reader{m.ClientID, m.Account, topic, host}, group: g.name, who: who, partitions: partitions}
		s.byReader[added.reader], s.byMember[name] = append(s.byReader[added.reader], added), append(s.byMember[name], added)
	}
}

func (s *seat) has(partition int32) bool {
	_, found := slices.BinarySearch(s.partitions, partition)
	return found
}

// find returns the seat that has a partition, unless there is none or more than one.
func (s *seats) find(r reader, partition int32) (only *seat) {
	for _, candidate := range s.byReader[r] {
		if candidate.has(partition) {
			if only != nil {
				return nil
			}
			only = candidate
		}
	}
	return only
}

// Attribute returns the group for which a connection has fetched from an offset on, and the
// name of its member. It returns nothing unless one member alone fits, and one connection alone.
func (c *Coordinator) Attribute(f *Fetcher, clientID, account, topic string, queue int32, offset int64) (group, who string) {
	if len(clientID) > maxTextSize {
		clientID = shorten(clientID)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.seats.find(reader{clientID, account, topic, f.Host}, queue); s != nil && s.fetchAlone(f, queue) {
		return s.group, s.who
	}
	c.unclaimed.note(queueName{topic, queue}, offset)
	return "", ""
}

// fetchAlone notes a fetch, and reports whether its connection has had no rival of late.
func (s *seat) fetchAlone(f *Fetcher, partition int32) bool {
	if s.fetches == nil {
		s.fetches = map[int32]lastFetch{}
	}
	last, now := s.fetches[partition], time.Now()
	if last.by != nil && last.by != f && !last.by.closed.Load() && now.Sub(last.at) < rivalry {
		last.contested = now
	}
	s.fetches[partition] = lastFetch{f, now, last.contested}
	return now.Sub(last.contested) >= rivalry
}

// IsUntold reports whether the member that has a queue cannot be told from another reader at present.
func (c *Coordinator) IsUntold(name, topic string, queue int32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.groups[name]
	if g == nil {
		return false
	}
	untold := false
	for _, m := range g.Members() {
		untold = untold || c.seats.standing[memberName{name, m.ID}]
		for _, s := range c.seats.byMember[memberName{name, m.ID}] {
			if s.topic == topic && s.has(queue) {
				return c.seats.find(s.reader, queue) == nil || time.Since(s.fetches[queue].contested) < rivalry
			}
		}
	}
	return untold
}
