package replica

import "math"

const (
	// While a sync runs, changes gather until they are worth an entry of their own.
	// Writing that one early lets the next sync start the moment this one ends.
	earlyEntry = 128 << 10
	// maxUnsynced stops proposals, and so in the end the senders, when the disk is slow.
	// It is above the largest usual entry, so that the next is written while that one is synced.
	maxUnsynced = 9 << 20
	// maxUncommitted does the same when the other members are slow.
	maxUncommitted = 16 << 20
)

func (r *Replica) propose(all bool) error {
	minSize := 0
	if r.storage.log.Unsynced() >= maxUnsynced || r.storage.recentSize >= maxUncommitted {
		minSize = math.MaxInt
	} else if !all && (r.held > 0 || r.hasUncommitted()) {
		minSize = earlyEntry
	}
	if data := r.machine.Proposal(minSize, all); data != nil {
		r.submit(data)
	}
	return r.drain()
}

// submit must be followed by drain. Raft copies what it is given, which is waste where
// no other member will be sent it. There it gets an empty entry, and the log the data.
func (r *Replica) submit(data []byte) {
	// A member that is added later is added after this entry is applied.
	if len(r.storage.roster.Members) == 1 && r.rosterIndex <= r.storage.applied {
		r.withheld, data = data, nil
	}
	if err := r.node.Propose(data); err != nil {
		r.withheld = nil
		r.follow()
	}
}

func (r *Replica) hasUncommitted() bool {
	return r.node.BasicStatus().GetCommit() < r.storage.log.LastIndex()
}
