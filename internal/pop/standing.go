package pop

import "math/bits"

// Senders wait while a feed is counted, so these bound the leases that it looks at.
const (
	lapseAtOnce = 1024
	// stuckAmong is how many of a queue's oldest leases, roughly, may be found stuck.
	stuckAmong = 1024
)

// Standing counts a group's messages in one queue.
type Standing struct {
	// Next is the cursor, and Unfinished counts all before it that is still to be consumed.
	Next, Unfinished int64
	// Of those, InFlight are with consumers, and Retrying have been and will be again.
	// Waiting ones stand behind an earlier message of their message group.
	InFlight, Retrying, Waiting int64
	// Stuck is the delivered message that others have waited behind for longest.
	Stuck Stuck
}

// Stuck is the first unfinished message of a message group. Its zero value is none.
type Stuck struct {
	Offset, Waiting int64
	Attempts        int32
	// Since is when the message got its turn, or this leader learnt of it.
	Since int64
}

// tally is the running counts behind a Standing.
type tally struct{ leased, inFlight, retrying, waiting int64 }

// count notes that a listed lease gains or loses messages.
func (f *Feed) count(l *lease, added int) {
	t, n := &f.lines[l.queue].tally, int64(added)
	f.open += added
	t.leased += n
	if f.flying.has(l) {
		t.inFlight += n
		if f.holding[l.Holder.ClientID] += n; f.holding[l.Holder.ClientID] == 0 {
			delete(f.holding, l.Holder.ClientID)
		}
	} else if l.Attempts > 0 {
		t.retrying += n
	}
}

// Lapse stops counting some messages as in flight whose time is up. The counts are
// true once it reports that none is left.
func (f *Feed) Lapse(now int64) (done bool) { return f.lapse(now, lapseAtOnce) }

func (f *Feed) lapse(now int64, limit int) (done bool) {
	for range limit {
		l := f.flying.top()
		if l == nil || l.Until > now {
			return true
		}
		members := bits.OnesCount32(l.members)
		f.count(l, -members)
		f.flying.remove(l)
		f.dueFor(l.Audience).push(l)
		f.count(l, members)
	}
	return false
}

// Standings returns those of the queues that have a cursor.
func (f *Feed) Standings() map[int32]Standing {
	standings := map[int32]Standing{}
	for _, l := range f.lines {
		if l != nil && l.next != Unstarted {
			standings[l.queue] = Standing{
				Next: l.next, Unfinished: l.leased + l.waiting,
				InFlight: l.inFlight, Retrying: l.retrying, Waiting: l.waiting, Stuck: l.stuck(),
			}
		}
	}
	return standings
}

func (l *line) stuck() (s Stuck) {
	if l.waiting == 0 {
		return s
	}
	for _, first := range l.leases.leases[:min(l.leases.Len(), stuckAmong)] {
		if in := first.lane; in != nil && first.Attempts > 0 && in.waiting > 0 && (s.Waiting == 0 || in.since < s.Since) {
			s = Stuck{first.first, in.waiting, first.Attempts, in.since}
		}
	}
	return s
}

// CountInFlight adds the messages that each client has to counts.
func (f *Feed) CountInFlight(counts map[string]int64) {
	for clientID, count := range f.holding {
		counts[clientID] += count
	}
}
