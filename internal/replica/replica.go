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
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/roster"
)

const (
	tick          = 100 * time.Millisecond
	electionTicks = 10
	// markTicks bounds how long a busy log goes without recording how far it is synced.
	markTicks   = 10
	applyBudget = 4 << 20
	maxInflight = 256
	inboxSize   = 64
)

// Config is what a replica is made of.
type Config struct {
	Log     *log.Log
	Roster  *roster.Roster
	Machine Machine
	Logger  *slog.Logger
	// Send passes a message to another member, or reports that it cannot. Changed
	// takes each new Status. Both run on the replica's goroutine and must not block.
	Send    func(*pb.Message) bool
	Changed func(Status)
}

// Replica is one member of a Raft group.
type Replica struct {
	config  Config
	id      uint64
	machine Machine
	storage *storage
	node    *raft.RawNode
	entries []log.Entry
	// withheld is the data of the entry that was just proposed, if Raft was not given it.
	withheld    []byte
	rosterIndex uint64 // Of the last change of members that was written.

	inbox   chan *pb.Message
	calls   chan func()
	stopped chan struct{}

	syncer *syncer
	held   int // Responses that the syncer has.

	applied atomic.Uint64
	lead
	ticks    int
	lastSeen uint64 // The log's last index at the previous tick.
}

// New replays the log into the machine, and takes the lead if nobody else votes.
// Run keeps it going.
func New(c Config) (*Replica, error) {
	first, last := c.Machine.Replay()
	r := &Replica{
		config: c, id: c.Log.Node(), machine: c.Machine,
		storage: &storage{log: c.Log, applied: first - 1, committed: last, roster: c.Roster},
		inbox:   make(chan *pb.Message, inboxSize), calls: make(chan func()), stopped: make(chan struct{}),
	}
	r.heardAt = map[uint64]int{}
	r.syncer = startSyncer(c.Log)
	if err := catchReadFailure(r.start); err != nil {
		r.syncer.stop()
		return nil, err
	}
	return r, nil
}

func (r *Replica) start() (err error) {
	r.node, err = raft.NewRawNode(&raft.Config{
		ID:                        r.id,
		Storage:                   r.storage,
		Applied:                   r.storage.applied,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		MaxSizePerMsg:             applyBudget,
		MaxInflightMsgs:           maxInflight,
		MaxInflightBytes:          maxUncommitted,
		AsyncStorageWrites:        true,
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true, // Only the leader can stamp offsets and times.
		Logger:                    newRaftLogger(r.config.Logger),
	})
	if err != nil {
		return err
	}
	if r.appliedTerm, err = r.storage.Term(r.storage.applied); err != nil {
		return err
	}
	r.machine.Rivals(r.hasRivals())
	// The replay may change the roster.
	if err := r.settle(); err != nil || r.hasRivals() {
		return err
	}
	// A lone voter need not wait for an election timeout.
	if err := r.node.Campaign(); err != nil {
		return err
	}
	return r.settle()
}

// Run commits the machine's proposals until ctx ends, and then those that remain,
// unless ctx has a cause.
//
// After an error nothing more is acknowledged.
func (r *Replica) Run(ctx context.Context) error {
	err := catchReadFailure(func() error { return r.loop(ctx) })
	close(r.stopped)
	r.machine.Follow(errors.Join(ErrNotLeader, err))
	r.config.Changed(Status{Term: r.shown.Term, Roster: r.storage.roster})
	r.syncer.stop()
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
		case m := <-r.inbox:
			err = r.receiveAll(m)
		case call := <-r.calls:
			call()
			err = r.drain()
		case <-ticker.C:
			err = r.tick()
		case <-ctx.Done():
			if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
				return cause
			}
			return r.finish()
		}
	}
	return err
}

// do runs a function between two applies. Once begun, it is waited for.
func (r *Replica) do(ctx context.Context, f func() error) error {
	result := ErrNotLeader // If f panics.
	done := make(chan struct{})
	select {
	case r.calls <- func() { defer close(done); result = f() }:
		<-done
		return result
	case <-r.stopped:
		return ErrNotLeader
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Replica) finish() error {
	for _, step := range []func() error{r.settle, func() error { return r.propose(true) }, r.settle, r.mark} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replica) mark() error { return r.storage.log.MarkSynced(r.storage.applied) }

// settle returns when all that is proposed has been synced, and applied if that commits it.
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
	r.held, r.syncTicks = r.held-len(responses), 0
	if err := r.deliver(responses); err != nil {
		return err
	}
	return r.propose(false)
}

func (r *Replica) tick() error {
	r.node.Tick()
	r.watchLead()
	if err := r.propose(true); err != nil {
		return err
	}
	last := r.storage.log.LastIndex()
	idle := last == r.lastSeen
	r.lastSeen = last
	// A disk that hangs would hold up this goroutine too.
	if r.ticks++; (idle || r.ticks%markTicks == 0) && r.syncTicks <= 1 {
		return r.mark()
	}
	return nil
}
