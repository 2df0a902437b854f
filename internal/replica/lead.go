package replica

import (
	"context"
	"errors"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/apogeemq/apogee/internal/roster"
)

const (
	// yieldTicks is how long a hand-over waits for the last proposals.
	yieldTicks = 5
	// hungTicks is how long a leader's sync may take before another member is better placed.
	hungTicks = 20
	// standInTicks is longer than an election takes.
	standInTicks = 25
	// heardTicks is how long a member counts as online after its last message.
	heardTicks = 5
)

// ErrNotLeader says that this replica cannot take changes, or cannot tell what
// became of those it took.
var ErrNotLeader = errors.New("this broker is not the leader")

// Status is a replica's place in its group.
type Status struct {
	Term uint64
	// Leader is 0 while none is known.
	Leader uint64
	// Leading says that the machine takes changes.
	Leading    bool
	StandingIn bool
	Roster     *roster.Roster
}

// lead is what a replica keeps about who leads.
type lead struct {
	shown       Status
	leading     bool
	leadTerm    uint64
	appliedTerm uint64
	standingIn  bool

	// heir is the member that the lead is being handed to, since yieldedAt.
	heir      uint64
	yieldedAt int

	heardAt map[uint64]int // The tick of each member's last message.
	// Ticks of the running sync, since a word from the leader, and until an early campaign.
	syncTicks, silentTicks, campaignTicks int
}

func (r *Replica) hasRivals() bool {
	voters, _ := r.storage.roster.Votes()
	return !slices.Equal(voters, []uint64{r.id})
}

// review brings the machine's role in line with Raft's. It runs before Raft's work
// is done, so that a machine never takes another leader's entry for its own.
func (r *Replica) review() {
	status := r.node.BasicStatus()
	elected, term := status.RaftState == raft.StateLeader, status.GetTerm()
	settled := func() bool {
		return r.appliedTerm == term && r.storage.applied == r.storage.log.LastIndex() && !r.node.HasReady()
	}
	if r.leading && (!elected || term != r.leadTerm) {
		r.follow()
	}
	switch {
	case !elected:
		r.heir = raft.None
	case r.heir != raft.None:
		if settled() || r.ticks-r.yieldedAt >= yieldTicks {
			r.follow()
			r.node.TransferLeader(r.heir)
			r.heir = raft.None
		}
	case !r.leading && settled() && status.LeadTransferee == raft.None:
		r.leading, r.leadTerm = true, term
		r.machine.Lead()
	}

	if orphaned := r.silentTicks >= standInTicks && status.Lead == raft.None && r.isSlave(); orphaned != r.standingIn {
		r.standingIn = orphaned
		r.machine.StandIn(orphaned)
	}
	if now := (Status{term, status.Lead, r.leading && r.heir == raft.None, r.standingIn, r.storage.roster}); now != r.shown {
		r.shown = now
		r.config.Changed(now)
	}
}

func (r *Replica) isSlave() bool {
	self := r.storage.roster.Member(r.id)
	return self != nil && self.Slave
}

func (r *Replica) follow() {
	r.leading = false
	r.machine.Follow(ErrNotLeader)
}

// watchLead runs at each tick.
func (r *Replica) watchLead() {
	status := r.node.BasicStatus()
	if r.syncTicks++; r.held == 0 {
		r.syncTicks = 0
	}
	if status.RaftState == raft.StateLeader {
		// Heartbeats go on while the disk hangs, so nobody else would act.
		if r.silentTicks = 0; r.syncTicks >= hungTicks && r.heir == raft.None && status.LeadTransferee == raft.None {
			_ = r.yield(raft.None)
		}
		return
	}
	// Raft itself makes only voters doubt a silent leader.
	if r.silentTicks++; r.silentTicks == 2*electionTicks {
		_ = r.node.ForgetLeader()
	}
	if r.campaignTicks--; r.campaignTicks == 0 && status.Lead == raft.None && status.RaftState == raft.StateFollower {
		_ = r.node.Campaign()
	}
}

// lose acts on the end of a member's stream. If that one leads it has most likely
// died, and an election need not wait. A wrong guess is outvoted before it does harm.
func (r *Replica) lose(id uint64) error {
	if delete(r.heardAt, id); r.node.BasicStatus().Lead != id {
		return nil
	}
	// In turn, so that the votes are not split.
	voters, _ := r.storage.roster.Votes()
	r.campaignTicks = 3*slices.Index(slices.DeleteFunc(voters, func(voter uint64) bool { return voter == id }), r.id) + 2
	return r.node.ForgetLeader()
}

// ErrNoHeir says that no voter is near enough to take the lead.
var ErrNoHeir = errors.New("no such voter is online and up to date")

// Yield finishes the changes that are begun, and then asks a voter to take the lead:
// the given one or, for 0, the one that has most. Status shows how it goes.
func (r *Replica) Yield(ctx context.Context, to uint64) error {
	return r.do(ctx, func() error { return r.yield(to) })
}

func (r *Replica) yield(to uint64) error {
	if r.node.BasicStatus().RaftState != raft.StateLeader {
		return ErrNotLeader
	}
	var heir, most uint64
	for id, p := range r.progress() {
		if m := r.storage.roster.Member(id); m.Voter && p.Replicating && p.Match >= most && (to == raft.None || to == id) {
			heir, most = id, p.Match
		}
	}
	if heir == raft.None {
		return ErrNoHeir
	}
	r.heir, r.yieldedAt = heir, r.ticks
	r.machine.Yield()
	if data := r.machine.Proposal(0, true); data != nil {
		r.submit(data)
	}
	return nil
}

// Progress is how far a member has the leader's log.
type Progress struct {
	Match uint64
	// Replicating says that it answers, and is sent entries as they come.
	Replicating bool
}

func (r *Replica) progress() map[uint64]Progress {
	others := map[uint64]Progress{}
	r.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id != r.id {
			at, heard := r.heardAt[id]
			others[id] = Progress{p.Match, p.State == tracker.StateReplicate && heard && r.ticks-at <= heardTicks}
		}
	})
	return others
}

// Progress returns how far the others are, if this replica leads.
func (r *Replica) Progress(ctx context.Context) (others map[uint64]Progress, err error) {
	err = r.do(ctx, func() error {
		others = r.progress()
		return nil
	})
	return others, err
}
