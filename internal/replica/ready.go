package replica

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
)

// drain does all the work that Raft has ready.
func (r *Replica) drain() error {
	for r.review(); r.node.HasReady(); r.review() {
		// Raft puts the other members' messages first and an append before an apply, so
		// their disks work while ours does, and ours while the machine does.
		for _, m := range r.node.Ready().Messages {
			if err := r.handle(m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Replica) handle(m *pb.Message) error {
	switch m.GetType() {
	case pb.MsgStorageAppend:
		if err := r.write(m); err != nil {
			return fmt.Errorf("writing the log: %w", err)
		}
		if r.held == 0 && r.storage.log.Unsynced() == 0 {
			return r.deliver(m.GetResponses())
		}
		if len(m.GetResponses()) > 0 {
			r.held += len(m.GetResponses())
			r.syncer.hold(m.GetResponses())
		}
	case pb.MsgStorageApply:
		for _, e := range m.GetEntries() {
			if err := r.apply(e); err != nil {
				return fmt.Errorf("applying entry %d: %w", e.GetIndex(), err)
			}
		}
		return r.deliver(m.GetResponses())
	default:
		r.send(m)
	}
	return nil
}

// deliver passes on the messages that waited for storage.
func (r *Replica) deliver(responses []*pb.Message) error {
	for _, m := range responses {
		if m.GetTo() != r.id {
			r.send(m)
		} else if err := r.node.Step(m); err != nil && !errors.Is(err, raft.ErrStepPeerNotFound) {
			return err
		}
	}
	return nil
}

func (r *Replica) send(m *pb.Message) {
	to, kind := m.GetTo(), m.GetType()
	if !r.config.Send(m) {
		r.node.ReportUnreachable(to)
	}
	if kind == pb.MsgSnap {
		// It has only told the member to fetch a copy, so go on probing.
		r.node.ReportSnapshot(to, raft.SnapshotFailure)
	}
}

func (r *Replica) write(m *pb.Message) error {
	// The vote goes first, so the log never holds an entry of a term that it does not know.
	if err := r.storage.saveVote(m.GetTerm(), m.GetVote()); err != nil {
		return err
	}
	entries := m.GetEntries()
	if r.withheld != nil {
		entries[len(entries)-1].Data, r.withheld = r.withheld, nil
	}
	for _, e := range entries {
		if e.GetType() != pb.EntryNormal {
			r.rosterIndex = e.GetIndex()
			if err := r.beforeRosterEntry(e.GetIndex()); err != nil {
				return err
			}
		}
		r.entries = append(r.entries, log.Entry{
			Index: e.GetIndex(), Term: e.GetTerm(), Type: uint8(e.GetType()), Data: e.GetData(),
			StartsSegment: e.GetType() == pb.EntryNormal && r.machine.StartsSegment(e.GetData()),
		})
	}
	r.storage.remember(entries)
	return r.writeEntries()
}

func (r *Replica) writeEntries() error {
	err := r.storage.log.Write(r.entries)
	clear(r.entries)
	r.entries = r.entries[:0]
	return err
}

// beforeRosterEntry saves the commit index, which covers every earlier change of
// members. After a crash this replica could otherwise campaign two rosters late.
func (r *Replica) beforeRosterEntry(index uint64) error {
	if err := r.writeEntries(); err != nil {
		return err
	}
	if err := r.storage.log.Sync(); err != nil {
		return err
	}
	return r.storage.log.MarkSynced(min(r.node.BasicStatus().GetCommit(), index-1))
}

func (r *Replica) apply(e *pb.Entry) error {
	at, err := r.storage.log.Locate(e.GetIndex())
	if err != nil {
		return err
	}
	if e.GetType() != pb.EntryNormal {
		if err := r.applyRoster(e); err != nil {
			return err
		}
	}
	if err := r.machine.Apply(log.Entry{Index: e.GetIndex(), Term: e.GetTerm(), Type: uint8(e.GetType()), Data: e.GetData(), At: at}); err != nil {
		return err
	}
	r.storage.markApplied(e.GetIndex())
	r.appliedTerm = e.GetTerm()
	r.applied.Store(e.GetIndex())
	return nil
}

// Applied returns the last entry that was applied.
func (r *Replica) Applied() uint64 { return r.applied.Load() }
