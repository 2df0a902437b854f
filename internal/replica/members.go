package replica

import (
	"context"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/roster"
)

// ReadRoster returns the members that a log last knew of.
func ReadRoster(l *log.Log) (*roster.Roster, error) {
	saved := l.Roster()
	if len(saved) == 0 {
		return roster.Lone(l.Group(), l.Node()), nil
	}
	return roster.Decode(saved)
}

// ProposeRoster asks the group to take a roster that differs from the current one in
// one member at most. Status shows whether it did.
func (r *Replica) ProposeRoster(ctx context.Context, next *roster.Roster) error {
	return r.do(ctx, func() error {
		if !r.shown.Leading {
			return ErrNotLeader
		}
		change := changeTo(r.storage.roster, next)
		change.Context = next.Encode()
		return r.node.ProposeConfChange(change)
	})
}

// changeTo returns what Raft must know of the step between two rosters.
func changeTo(old, next *roster.Roster) *pb.ConfChange {
	change := func(kind pb.ConfChangeType, id uint64) *pb.ConfChange {
		return &pb.ConfChange{Type: &kind, NodeId: &id}
	}
	for _, m := range old.Members {
		if next.Member(m.ID) == nil {
			return change(pb.ConfChangeRemoveNode, m.ID)
		}
	}
	for _, m := range next.Members {
		switch was := old.Member(m.ID); {
		case was != nil && was.Voter == m.Voter:
		case m.Voter:
			return change(pb.ConfChangeAddNode, m.ID)
		default:
			return change(pb.ConfChangeAddLearnerNode, m.ID)
		}
	}
	return change(pb.ConfChangeUpdateNode, old.Members[0].ID)
}

func (r *Replica) applyRoster(e *pb.Entry) error {
	var change pb.ConfChange
	if e.GetType() != pb.EntryConfChange || proto.Unmarshal(e.GetData(), &change) != nil {
		return fmt.Errorf("this release does not know this entry of type %v; run the release that wrote it", e.GetType())
	}
	next, err := roster.Decode(change.GetContext())
	// Any other version is met again in a replay, or lost a race.
	if err != nil || next.Version != r.storage.roster.Version+1 {
		return err
	}
	vote := r.storage.log.Vote()
	vote.Commit = max(vote.Commit, e.GetIndex())
	if err := r.storage.log.SaveRoster(change.GetContext(), vote); err != nil {
		return err
	}
	for id := range r.heardAt {
		if next.Member(id) == nil {
			delete(r.heardAt, id)
		}
	}
	r.storage.roster = next
	r.machine.Rivals(r.hasRivals())
	r.node.ApplyConfChange(&change)
	return nil
}

// Point is how far a replica has applied the log.
type Point struct {
	Index, Term uint64
	Roster      *roster.Roster
}

// At calls a function between two applies.
func (r *Replica) At(ctx context.Context, f func(Point) error) error {
	return r.do(ctx, func() error { return f(Point{r.storage.applied, r.appliedTerm, r.storage.roster}) })
}
