// Package rebalance is Kafka's classic group protocol as a state machine.
//
// Members join, one of them divides the work, and all fetch their part. Each round
// is a generation, and only its members may commit. A Group has no clock, goroutine
// or I/O. After each call its owner must Save it, let no answer out before that is
// durable, and call Tick when it is Due.
package rebalance

import (
	"errors"
	"slices"
	"time"
)

// The refusals. Kafka has a code for each.
var (
	ErrSessionTimeout    = errors.New("session.timeout.ms must be from 6 s to 30 min")
	ErrMalformed         = errors.New("malformed request")
	ErrFull              = errors.New("the group is full")
	ErrNoRoom            = errors.New("the memory for members of Kafka groups is used up")
	ErrInconsistent      = errors.New("the group's members use another protocol")
	ErrIDRequired        = errors.New("join again with this member id")
	ErrUnknownMember     = errors.New("not a member of the group")
	ErrFenced            = errors.New("another process has taken this group.instance.id")
	ErrIllegalGeneration = errors.New("not the group's generation")
	ErrRebalancing       = errors.New("the group is rebalancing")
)

// State is a group's phase, by Kafka's name for it.
type State string

// The states.
const (
	Empty State = "Empty"
	// Preparing waits for the members to join, and Completing for the leader's assignment.
	Preparing  State = "PreparingRebalance"
	Completing State = "CompletingRebalance"
	Stable     State = "Stable"
)

// Header is what is saved of a group beside its members.
type Header struct {
	State        State  `json:"state"`
	Generation   int32  `json:"generation"`
	ProtocolType string `json:"protocolType,omitempty"`
	Protocol     string `json:"protocol,omitempty"`
	Leader       string `json:"leader,omitempty"`
	// Paused gives consumers no partitions, whatever their leader assigns.
	Paused bool `json:"paused,omitempty"`
}

// Group is not safe for concurrent use, and its answers must not call it.
type Group struct {
	header Header

	members    []*member // Oldest first.
	byID       map[string]*member
	byInstance map[string]*member
	// promised are the ids that have been given out and not used, and when they lapse.
	promised map[string]time.Time

	// deadline ends the wait for joins or syncs. A group that was empty waits until
	// gathered, even if all have joined.
	deadline, gathered time.Time
	due                time.Time

	saved   Header
	unsaved map[string]bool // By member id.
	size    int

	departures []Departure
}

// New returns a group that has never had a member.
func New() *Group { return Restore(time.Time{}, Header{State: Empty}, nil) }

// Restore returns a group as it was saved. Each member has a whole session to show
// itself. A stable group goes on as it is, and a round that was under way begins again.
func Restore(now time.Time, header Header, members []Member) *Group {
	g := &Group{
		header: header, saved: header, byID: map[string]*member{}, byInstance: map[string]*member{},
		promised: map[string]time.Time{}, unsaved: map[string]bool{},
	}
	for _, saved := range members {
		m := &member{Member: saved, admitted: true, synced: true}
		g.add(m)
		g.renew(now, m)
	}
	slices.SortStableFunc(g.members, func(a, b *member) int { return a.Joined.Compare(b.Joined) })
	if header.State == Preparing || header.State == Completing {
		g.header.State = Stable
		g.prepare(now)
		g.advance(now)
	}
	return g
}

// Header returns the group's present state.
func (g *Group) Header() Header { return g.header }

// Len counts the members.
func (g *Group) Len() int { return len(g.members) }

// Members returns the members, oldest first. Their bytes are never changed.
func (g *Group) Members() []Member {
	members := make([]Member, len(g.members))
	for i, m := range g.members {
		members[i] = m.Member
	}
	return members
}

// Due returns a time before which Tick does nothing. It is zero if the group holds
// nothing but its header, and so may be dropped from memory.
func (g *Group) Due() time.Time { return g.due }

// Save hands over what has changed. A nil member has gone. What fails is handed over again.
func (g *Group) Save(saveHeader func(Header) error, saveMember func(id string, m *Member) error) error {
	for id := range g.unsaved {
		var saved *Member
		if m := g.byID[id]; m != nil {
			saved = &m.Member
		}
		if err := saveMember(id, saved); err != nil {
			return err
		}
		delete(g.unsaved, id)
	}
	if g.header != g.saved {
		if err := saveHeader(g.header); err != nil {
			return err
		}
		g.saved = g.header
	}
	return nil
}

// SetPaused takes their partitions from consumers, or lets them have some again.
func (g *Group) SetPaused(now time.Time, paused bool) {
	if paused == g.header.Paused || len(g.members) == 0 || g.header.ProtocolType != Consumers {
		return
	}
	if g.header.Paused = paused; g.header.State == Stable {
		g.prepare(now)
	}
}

// Abandon answers all that wait with an error, since the owner has lost the group.
func (g *Group) Abandon(now time.Time, reason error) {
	for _, m := range g.members {
		if m.isParked() {
			m.refuse(reason)
			g.renew(now, m)
		}
	}
}

func (g *Group) wakeAt(t time.Time) {
	if g.due.IsZero() || t.Before(g.due) {
		g.due = t
	}
}
