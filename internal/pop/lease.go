package pop

import (
	"math/bits"
	"time"
)

const (
	spanWidth = 32

	// MaxRenewal is how long a message stays with a consumer that is connected.
	MaxRenewal = 3 * time.Hour
	// inheritedRenewal is all that is left of that under a new leader, which cannot
	// know whether the last one's answer arrived.
	inheritedRenewal = 30 * time.Second
)

// span is a set of offsets that lie close together.
type span struct {
	first int64
	// members has a bit for each offset from first on, and acked for those that
	// were members until they were acknowledged.
	members, acked uint32
}

func (s span) fits(offset int64) bool { return offset >= s.first && offset-s.first < spanWidth }

// bit returns 0 for an offset that does not fit.
func (s span) bit(offset int64) uint32 {
	if !s.fits(offset) {
		return 0
	}
	return 1 << (offset - s.first)
}

func (s span) lowest() int64 { return s.first + int64(bits.TrailingZeros32(s.members)) }

// before returns the members that are lower than an offset.
func (s span) before(offset int64) uint32 {
	if offset <= s.first {
		return 0
	}
	return s.members & (s.bit(offset) - 1)
}

func (s span) offsets(yield func(int64) bool) {
	for ; s.members != 0 && yield(s.lowest()); s.members &= s.members - 1 {
	}
}

// Audience names the consumers that want a message, where not all of a group do.
type Audience uint32

// Anyone is the audience of a message that any consumer may look at.
const Anyone Audience = 0

// Call is a digest of the id by which a consumer repeats a receive, or 0.
type Call uint64

// Holder is the consumer that has a message.
type Holder struct {
	// ClientID is known only to the leader that gave the message out.
	ClientID string
	// Renews says that the message stays with it for as long as it is connected.
	Renews bool
	Call   Call
}

func (h *Holder) call() Call {
	if h == nil {
		return 0
	}
	return h.Call
}

func (h *Holder) renews() bool { return h != nil && h.Renews }

// Terms are what the messages of a lease have in common.
type Terms struct {
	// Until is when they may be given out, in Unix milliseconds.
	Until int64
	// Holder is nil if nobody works on them.
	Holder *Holder
	// Attempts counts their deliveries so far.
	Attempts int32
	Audience Audience
}

// lease is some unfinished messages of one queue. It takes 64 bytes, and one receive
// mostly makes one.
type lease struct {
	Terms
	span
	queue, seal int32
	places      [orders]int32
	// lane is set in an ordered group, whose leases have one message each.
	lane *lane
}

func (l *lease) receipt(offset int64) Receipt {
	return Receipt{Queue: l.queue, Offset: offset, Seal: l.seal}
}

// maxFinished is how many ended leases a feed remembers.
const maxFinished = 256

// finishedRing tells an acknowledgement that is repeated from one that is stale.
type finishedRing struct {
	leases []finishedLease
	oldest int
}

type finishedLease struct {
	span
	queue, seal int32
}

func (r *finishedRing) note(l *lease) {
	switch ended := (finishedLease{l.span, l.queue, l.seal}); {
	case l.acked == 0:
	case len(r.leases) < maxFinished:
		r.leases = append(r.leases, ended)
	default:
		r.leases[r.oldest], r.oldest = ended, (r.oldest+1)%maxFinished
	}
}

func (r *finishedRing) hasAcked(receipt Receipt) bool {
	for _, l := range r.leases {
		if l.seal == receipt.Seal && l.queue == receipt.Queue {
			return l.acked&l.bit(receipt.Offset) != 0
		}
	}
	return false
}
