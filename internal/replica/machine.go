package replica

import "github.com/apogeemq/apogee/internal/log"

// Machine is what the log's entries mean. All its methods are called on one goroutine.
type Machine interface {
	// Replay returns the first entry to apply after a start, and the last whose
	// effects the machine already shows.
	Replay() (first, last uint64)
	// Apply takes each committed entry in order; Raft's own have no payload. An error
	// stops the replica.
	Apply(e log.Entry) error
	// StartsSegment reports whether the entry with this data begins a new segment.
	StartsSegment(data []byte) bool

	// Rivals says whether other members vote, and so could lead.
	Rivals(exist bool)
	// Lead says that this replica leads and has applied all that went before.
	// Until Follow, the entries with a payload are exactly the machine's proposals.
	Lead()
	// Yield asks for no more proposals beyond those that are begun.
	Yield()
	// Follow ends the lead. The proposals that are not applied may yet be committed.
	Follow(reason error)
	// StandIn says whether this replica is a slave that has lost its leader.
	StandIn(on bool)

	// Wake signals that somebody waits for a proposal.
	Wake() <-chan struct{}
	// Proposal returns the next entry's data, or nil if that has less than minSize bytes
	// or, unless all is set, nobody waits for it. The machine may use that memory again
	// once it has applied the entry, and so Apply must keep nothing of an entry's data.
	Proposal(minSize int, all bool) []byte
}
