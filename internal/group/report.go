package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
)

const (
	maxEvents = 128
	// memory is how long a group without members is remembered.
	memory = 10 * time.Minute
)

// EventKind is how a member came or went.
type EventKind string

// The kinds of event.
const (
	Joined       EventKind = "joined"
	Left         EventKind = "left"
	Disconnected EventKind = "disconnected"
	Expired      EventKind = "expired"
)

// Event is a member's coming or going.
type Event struct {
	Time              time.Time
	ClientID, Address string
	Kind              EventKind
}

// Report is a group as operators see it.
type Report struct {
	Members []MemberReport
	Queues  []QueueReport
	// Events are the latest, oldest first.
	Events []Event
}

// MemberReport is one member, however many connections it has.
type MemberReport struct {
	ClientID, Address, Release string
	// Twin says that another process has the same client id.
	Twin, Broadcast, Polls, Ordered bool
	Joined                          time.Time
	// Subscriptions are by topic, and in canonical form.
	Subscriptions map[string]filter.Expression
	// Queues are those that it pulls.
	Queues []Queue
	// PerMessage says that it receives message by message. It then has InFlight of them.
	PerMessage bool
	InFlight   int64
}

// QueueReport is a queue that members have pulled.
type QueueReport struct {
	Queue
	// Committed is -1 until a commit has been seen.
	Committed  int64
	StillSince time.Time
	// HeldSince is not zero while the message at HeldAt stops the queue, because only
	// a member other than its reader wants it.
	HeldSince time.Time
	HeldAt    int64
}

func (g *state) note(now time.Time, c *conn, kind EventKind) {
	if len(g.events) == maxEvents {
		g.events = slices.Delete(g.events, 0, 1)
	}
	g.events = append(g.events, Event{now, c.ClientID, c.Address, kind})
}

// noteDeparture leaves out a connection whose member has another.
func (g *state) noteDeparture(now time.Time, gone *conn, kind EventKind) {
	for _, c := range g.conns {
		if !c.guest && c.nextRank == gone.nextRank {
			return
		}
	}
	g.note(now, gone, kind)
}

func (g *state) isRemembered(now time.Time) bool {
	return len(g.events) > 0 && now.Sub(g.events[len(g.events)-1].Time) < memory
}

// Names returns the groups that have members or lately had, sorted.
func (r *Registry) Names(now time.Time) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, g := range r.groups {
		if len(g.next) > 0 || g.isRemembered(now) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Count returns how many members a group has.
func (r *Registry) Count(group string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[group]; g != nil {
		return len(g.next)
	}
	return 0
}

// Report describes a group.
func (r *Registry) Report(group string) (report Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.groups[group]
	if g == nil {
		return report
	}
	for rank, s := range g.next {
		c := s.speaker
		m := MemberReport{
			ClientID: c.ClientID, Address: c.Address, Release: c.Release, Twin: g.next.isTwin(rank), Broadcast: c.Broadcast, Polls: c.Polls,
			Joined: c.joined, Subscriptions: map[string]filter.Expression{},
		}
		for topic, subscription := range c.Subscriptions {
			m.Subscriptions[topic] = subscription.Expression
		}
		report.Members = append(report.Members, m)
	}
	for _, c := range g.conns {
		if c.nextRank != unranked {
			report.Members[c.nextRank].add(c)
		}
	}
	for _, q := range g.queues {
		report.Queues = append(report.Queues, QueueReport{q.Queue, q.committed, q.stillSince, q.heldSince, q.heldAt})
	}
	slices.SortFunc(report.Queues, func(a, b QueueReport) int { return a.Compare(b.Queue) })
	report.Events = slices.Clone(g.events)
	return report
}

func (m *MemberReport) add(c *conn) {
	m.Ordered = m.Ordered || c.ordered
	if c.joined.Before(m.Joined) {
		m.Joined = c.joined
	}
	for name, r := range c.readers {
		if r.active && !r.abandoned {
			m.Queues = append(m.Queues, name)
		}
	}
	slices.SortFunc(m.Queues, Queue.Compare)
	m.Queues = slices.Compact(m.Queues)
}

// Compare orders queues by topic and number.
func (q Queue) Compare(other Queue) int {
	return cmp.Or(cmp.Compare(q.Topic, other.Topic), cmp.Compare(q.Queue, other.Queue))
}

// PullsFrom reports whether it pulls any of a topic's queues.
func (m *MemberReport) PullsFrom(topic string) bool {
	return slices.ContainsFunc(m.Queues, func(q Queue) bool { return q.Topic == topic })
}

// Connection is a member, and the way to its client.
type Connection struct {
	Client Client
	Member
}

// Connections returns one connection of each of a group's members.
func (r *Registry) Connections(group string) (connections []Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.groups[group]; g != nil {
		for _, s := range g.next {
			connections = append(connections, Connection{s.speaker.client, s.speaker.Member})
		}
	}
	return connections
}

// Pulled returns the offset up to which a group's present readers have been given each queue.
func (r *Registry) Pulled(group string) map[Queue]int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	fed := map[Queue]int64{}
	if g := r.groups[group]; g != nil {
		for name, q := range g.queues {
			for _, reader := range q.readers {
				if reader.active {
					fed[name] = max(fed[name], reader.fed)
				}
			}
		}
	}
	return fed
}
