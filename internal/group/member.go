package group

import (
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/filter"
)

// Client is one connection of a client. The registry calls it with its lock held,
// so no method may block or call back.
type Client interface {
	// GroupChanged asks the client to divide the group's queues anew.
	GroupChanged(group string)
	// Recheck says that its waiting requests about the group may get another answer now.
	Recheck(group string)
	// Identify asks when its consumer started. The answer goes to Registry.Identified.
	Identify(group, clientID string)
	// ResetOffsets asks it to drop what it has of a topic's queues, and go on elsewhere.
	ResetOffsets(group, topic string, offsets map[int32]int64)
}

// Origin says whose a heartbeat or a receive is.
type Origin struct {
	ClientID string
	// Address and Release, the client's version, are only shown to operators.
	Address, Release string
}

// Queue names a queue on this broker.
type Queue struct {
	Topic string
	Queue int32
}

// Subscription is what one member wants of one topic.
type Subscription struct {
	// Expression is in its canonical form.
	Expression filter.Expression
	// Version rises when the member changes anything. Clients take it from their clocks.
	Version int64
	Filter  filter.Filter
	Invalid error // Why the expression has no Filter.
}

// Traits say how a member consumes.
type Traits struct {
	Broadcast bool
	// Polls says that the application fetches messages itself, and may rely on their order.
	Polls bool
	// Manual says that it also chooses its queues and offsets.
	Manual bool
	// HandsOver says that it finishes and commits before it lets a queue go, and
	// waits for others that say so.
	HandsOver bool
	// KeepsLocks says that it does not unlock a queue that it drops.
	KeepsLocks bool
}

// Member is what a heartbeat says about a client's place in a group.
type Member struct {
	ClientID string
	// Address and Release are only shown to operators.
	Address, Release string
	Traits
	Subscriptions map[string]Subscription // By topic. Never changed.
	// Load is a measure of its memory.
	Load int
}

// fingerprints are equal for members with the same topics, and with the same filters too.
type fingerprints struct{ topics, filters uint64 }

func (m *Member) fingerprints() fingerprints {
	var topics, filters []byte
	for _, topic := range slices.Sorted(maps.Keys(m.Subscriptions)) {
		e := m.Subscriptions[topic].Expression
		topics = append(append(topics, topic...), 0)
		filters = append(filters, topic+"\x00"+string(e.Language)+"\x00"+e.Text+"\x00"...)
	}
	return fingerprints{xxh3.Hash(topics), xxh3.Hash(filters)}
}

// conn is a connection's part in one group. A member may have several.
type conn struct {
	Member
	client  Client
	account *account
	// guest marks one that has sent no heartbeat, such as a VIP channel.
	guest        bool
	prints       fingerprints
	joined, seen time.Time
	ordered      bool // It has taken a lock to keep order.
	pulledEarly  bool // It has pulled while the group was gathering.
	identity

	// rank is its member's place in the roster that clients know, and nextRank in
	// the one that they are going to be told.
	rank, nextRank int
	cohort         uint64
	// asked is when it last fetched the roster, if it has since that changed.
	asked time.Time
	// patientUntil is when its offset queries stop waiting in this hand-over.
	patientUntil time.Time

	readers map[Queue]*reader
}

const unranked = -1

// account is what one connection costs over all its groups.
type account struct {
	groups        map[string]*state
	load, readers int
}

func (c *conn) subscribes(topic string) bool {
	_, found := c.Subscriptions[topic]
	return found
}

func (c *conn) keepsOrder() bool {
	return c.divides() && (c.ordered || c.Polls && len(c.Subscriptions) > 0)
}

// divides reports whether it takes a share of its group's queues.
func (c *conn) divides() bool { return !c.guest && !c.Broadcast }
