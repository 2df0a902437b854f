// Package cluster makes one process a member of a broker group: it finds the
// others, carries Raft's messages, changes the membership and copies data.
package cluster

import (
	"context"
	"iter"
	"net"

	"github.com/apogeemq/apogee/internal/roster"
)

// Role is what a member is doing.
type Role string

// The roles.
const (
	// Waiting has no data, and waits for a group to be founded or to take it in.
	Waiting Role = "waiting"
	// Copying is fetching its data from the leader.
	Copying Role = "copying"
	// Following leaves changes to the leader, of which there may be none just now.
	Following Role = "following"
	// Leading takes changes.
	Leading Role = "leading"
	// Yielding is about to hand the lead over. It still takes changes for a moment,
	// but new requests should wait for the next view.
	Yielding Role = "yielding"
	// StandingIn is a slave whose master is down. Its broker serves reads, and keeps
	// the rows that they change in memory only.
	StandingIn Role = "standing-in"
)

// The roster's types that front ends handle.
type (
	Card   = roster.Card
	Member = roster.Member
)

// View is the group as one member sees it at one moment. It never changes.
type View struct {
	// Group tells broker groups of the same name apart.
	Group uint64
	// Epoch rises when a slave is promoted by force, and Term at each election. Of
	// two that claim to lead, the one with the higher pair does.
	Epoch, Term uint64

	Role Role
	Self Member
	// Leader is nil while none is known.
	Leader  *Member
	Members []Member
	// Changed is closed when there is a newer view.
	Changed <-chan struct{}

	roster *roster.Roster
}

// OtherLeader returns the leader if that is another member, and else nil.
func (v *View) OtherLeader() *Member {
	if v.Leader == nil || v.Leader.ID == v.Self.ID {
		return nil
	}
	return v.Leader
}

// Group is a member's link to its group.
type Group interface {
	View() *View
	// Dial opens a stream to what another member serves through Listen.
	Dial(ctx context.Context, to Member, service string) (net.Conn, error)
	// Listen accepts the streams that other members open to a service.
	Listen(service string) net.Listener
}

// Views yields a member's view and then each later one, until ctx ends. It skips those that are replaced meanwhile.
func Views(ctx context.Context, member interface{ View() *View }) iter.Seq[*View] {
	return func(yield func(*View) bool) {
		for v := member.View(); yield(v); v = member.View() {
			select {
			case <-v.Changed:
			case <-ctx.Done():
				return
			}
		}
	}
}
