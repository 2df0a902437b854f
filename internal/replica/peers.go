package replica

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// Behind is the error of a replica that needs entries which the leader no longer has.
type Behind struct {
	// Index is the least that a copy must hold.
	Index uint64
}

func (b *Behind) Error() string {
	return fmt.Sprintf("the leader's log starts after entry %d, which this member lacks", b.Index)
}

// ErrForgetful is the error of a replica that lacks entries it once acknowledged. With
// its vote, a member that lacks them too could be elected.
var ErrForgetful = errors.New("this data directory lacks entries that it once acknowledged, so it is an old copy; " +
	"empty it and start again, and it rejoins as a new member")

// Deliver takes a message that another member has sent.
func (r *Replica) Deliver(ctx context.Context, m *pb.Message) {
	select {
	case r.inbox <- m:
	case <-r.stopped:
	case <-ctx.Done():
	}
}

// Lost says that a member's stream has ended. It is heard after that one's last message.
func (r *Replica) Lost(ctx context.Context, id uint64) {
	r.Deliver(ctx, &pb.Message{Type: pb.MsgUnreachable.Enum(), From: &id, To: &r.id})
}

// receiveAll also takes the messages that wait, so that their entries share a write.
func (r *Replica) receiveAll(m *pb.Message) error {
	err := r.receive(m)
	for waiting := len(r.inbox); waiting > 0 && err == nil; waiting-- {
		err = r.receive(<-r.inbox)
	}
	if err != nil {
		return err
	}
	return r.propose(false)
}

func (r *Replica) receive(m *pb.Message) error {
	if m.GetTo() != r.id {
		return nil
	}
	switch m.GetType() {
	case pb.MsgUnreachable:
		return r.lose(m.GetFrom())
	case pb.MsgSnap:
		if err := r.checkReach(m.GetSnapshot().GetMetadata()); err != nil {
			return err
		}
	case pb.MsgHeartbeat:
		// A heartbeat's commit index is one that this replica has acknowledged.
		if m.GetCommit() > r.storage.log.LastIndex() && m.GetTerm() >= r.node.BasicStatus().GetTerm() {
			return ErrForgetful
		}
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeatResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgTimeoutNow:
	default:
		return nil // No member sends these.
	}
	if err := r.node.Step(m); err != nil && !errors.Is(err, raft.ErrStepPeerNotFound) {
		return err
	}
	if r.storage.roster.Member(m.GetFrom()) != nil {
		r.heardAt[m.GetFrom()] = r.ticks
	}
	if r.node.BasicStatus().Lead == m.GetFrom() {
		r.silentTicks = 0
	}
	return nil
}

// checkReach makes sure that this replica has the entry before the leader's first,
// in which case Raft restores nothing and only answers.
func (r *Replica) checkReach(start *pb.SnapshotMetadata) error {
	if err := r.drain(); err != nil || start.GetIndex() <= r.node.BasicStatus().GetCommit() {
		return err
	}
	if term, err := r.storage.Term(start.GetIndex()); err != nil || term != start.GetTerm() {
		return &Behind{start.GetIndex()}
	}
	return nil
}
