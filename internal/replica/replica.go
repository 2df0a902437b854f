// Package replica runs etcd's Raft over the log, for a state machine that knows
// nothing of either. A single broker is a group of one voter.
//
// One goroutine steps Raft, writes entries and applies them, and another syncs. A
// sync covers all that was written during the last, so a busier broker syncs more
// at once, and nothing waits in order to batch.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
)

const (
	tick          = 100 * time.Millisecond
	electionTicks = 10
	// markTicks bounds how long a busy log goes without recording how far it is synced.
	markTicks   = 10
	applyBudget = 4 << 20

	// While a sync runs, changes gather until they are worth an entry of their own.
	// Writing that one early lets the next sync start the moment this one ends.
	earlyEntry = 128 << 10
	// maxUnsynced stops proposals, and so in the end the senders, when the disk is slow.
	maxUnsynced = 2 << 20
)

// ErrNotLeader says that this replica cannot take changes, or cannot tell what
// became of those it took.
var ErrNotLeader = errors.New("this broker is not the leader")

// Machine is what the log's entries mean. All its methods are called on one goroutine.
type Machine interface {
	// ReplayFrom returns the index of the first entry to apply after a start.
	ReplayFrom() uint64
	// Apply takes each committed entry in order; Raft's own have no data. An error
	// stops the replica.
	Apply(e log.Entry) error
	// StartsSegment reports whether the entry with this data begins a new segment.
	StartsSegment(data []byte) bool

	// Lead says that this replica leads and has applied all that went before.
	// Until Follow, the entries with data are exactly the machine's proposals.
	Lead()
	// Follow ends the lead. The proposals that are not applied may yet be committed.
	Follow(reason error)
	// Wake signals that somebody waits for a proposal.
	Wake() <-chan struct{}
	// Proposal returns the next entry's data, valid until the next call. It returns nil
	// if that has less than minSize bytes or, unless all is set, nobody waits for it.
	Proposal(minSize int, all bool) []byte
}

// Replica is one member of a Raft group.
type Replica struct {
	machine Machine
	storage *storage
	node    *raft.RawNode
	leading bool
	entries []log.Entry

	syncer *syncer
	held   int // Responses that the syncer has.

	ticks    int
	lastSeen uint64 // The log's last index at the previous tick.
}

// New replays the log into the machine and takes the lead. Run keeps it going.
func New(l *log.Log, machine Machine, logger *slog.Logger) (*Replica, error) {
	applied := machine.ReplayFrom() - 1
	r := &Replica{machine: machine, storage: &storage{log: l, applied: applied, vote: l.Vote()}}
	var err error
	r.node, err = raft.NewRawNode(&raft.Config{
		ID:                        l.Node(),
		Storage:                   r.storage,
		Applied:                   applied,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		MaxSizePerMsg:             applyBudget,
		MaxInflightMsgs:           64,
		AsyncStorageWrites:        true,
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true, // Only the leader can stamp offsets and times.
		Logger:                    newRaftLogger(logger),
	})
	if err != nil {
		return nil, err
	}
	r.syncer = startSyncer(l)
	err = catchReadFailure(func() error {
		// A lone voter need not wait for an election timeout.
		if err := r.node.Campaign(); err != nil {
			return err
		}
		return r.settle()
	})
	if err != nil {
		r.syncer.stop()
		return nil, err
	}
	return r, nil
}

// Run commits the machine's proposals until ctx ends, and then those that remain.
// After an error nothing more is acknowledged, and the process should exit.
func (r *Replica) Run(ctx context.Context) error {
	err := catchReadFailure(func() error { return r.loop(ctx) })
	r.syncer.stop()
	r.machine.Follow(errors.Join(ErrNotLeader, err))
	return err
}

func (r *Replica) loop(ctx context.Context) (err error) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-r.syncer.synced:
			err = r.afterSync()
		case <-r.machine.Wake():
			err = r.propose(false)
		case <-ticker.C:
			err = r.tick()
		case <-ctx.Done():
			return r.finish()
		}
	}
	return err
}

func (r *Replica) finish() error {
	for _, step := range []func() error{r.settle, func() error { return r.propose(true) }, r.settle, r.storage.log.MarkSynced} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// settle returns when all that is proposed has been applied.
func (r *Replica) settle() error {
	err := r.drain()
	for err == nil && r.held > 0 {
		<-r.syncer.synced
		err = r.afterSync()
	}
	return err
}

func (r *Replica) afterSync() error {
	responses, err := r.syncer.take()
	if err != nil {
		return fmt.Errorf("syncing the log: %w", err)
	}
	r.held -= len(responses)
	if err := r.step(responses); err != nil {
		return err
	}
	return r.propose(false)
}

func (r *Replica) tick() error {
	r.node.Tick()
	if err := r.propose(true); err != nil {
		return err
	}
	last := r.storage.log.LastIndex()
	idle := last == r.lastSeen
	r.lastSeen = last
	if r.ticks++; idle || r.ticks%markTicks == 0 {
		return r.storage.log.MarkSynced()
	}
	return nil
}

func (r *Replica) propose(all bool) error {
	minSize := 0
	if r.storage.log.Unsynced() >= maxUnsynced {
		minSize = math.MaxInt
	} else if r.held > 0 && !all {
		minSize = earlyEntry
	}
	if data := r.machine.Proposal(minSize, all); data != nil {
		// Raft copies the data.
		if err := r.node.Propose(data); err != nil {
			r.follow()
		}
	}
	return r.drain()
}

func (r *Replica) follow() {
	r.leading = false
	r.machine.Follow(ErrNotLeader)
}

// drain does all the work that Raft has ready.
func (r *Replica) drain() error {
	for r.node.HasReady() {
		ready := r.node.Ready()
		if ready.SoftState != nil && r.leading {
			r.follow()
		}
		// An append comes before an apply, so the disk works while the machine does.
		for _, m := range ready.Messages {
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
		if len(m.GetResponses()) > 0 {
			r.held += len(m.GetResponses())
			r.syncer.hold(m.GetResponses())
		}
		return nil
	case pb.MsgStorageApply:
		for _, e := range m.GetEntries() {
			if err := r.apply(e); err != nil {
				return fmt.Errorf("applying entry %d: %w", e.GetIndex(), err)
			}
		}
		return r.step(m.GetResponses())
	default:
		return fmt.Errorf("a lone voter has a %v for node %d", m.GetType(), m.GetTo())
	}
}

func (r *Replica) step(messages []*pb.Message) error {
	for _, m := range messages {
		if err := r.node.Step(m); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replica) write(m *pb.Message) error {
	// The vote goes first, so the log never holds an entry of a term that it does not know.
	if err := r.storage.saveVote(m.GetTerm(), m.GetVote()); err != nil {
		return err
	}
	for _, e := range m.GetEntries() {
		r.entries = append(r.entries, log.Entry{
			Index: e.GetIndex(), Term: e.GetTerm(), Type: uint8(e.GetType()), Data: e.GetData(),
			StartsSegment: e.GetType() == pb.EntryNormal && r.machine.StartsSegment(e.GetData()),
		})
	}
	err := r.storage.log.Write(r.entries)
	clear(r.entries)
	r.entries = r.entries[:0]
	r.storage.remember(m.GetEntries())
	return err
}

func (r *Replica) apply(e *pb.Entry) error {
	if e.GetType() != pb.EntryNormal {
		return fmt.Errorf("this release does not know entries of type %v; run the release that wrote it", e.GetType())
	}
	at, err := r.storage.log.Locate(e.GetIndex())
	if err != nil {
		return err
	}
	if err := r.machine.Apply(log.Entry{Index: e.GetIndex(), Term: e.GetTerm(), Data: e.GetData(), At: at}); err != nil {
		return err
	}
	r.storage.markApplied(e.GetIndex())
	// A leader's first entry is an empty one.
	if !r.leading && len(e.GetData()) == 0 {
		if status := r.node.BasicStatus(); status.RaftState == raft.StateLeader && status.GetTerm() == e.GetTerm() {
			r.leading = true
			r.machine.Lead()
		}
	}
	return nil
}
