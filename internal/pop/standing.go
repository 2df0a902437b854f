package pop

import "math/bits"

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

// Standings returns those of the queues that have a cursor.
func (f *Feed) Standings(now int64) map[int32]Standing {
	standings := map[int32]Standing{}
	for _, line := range f.lines {
		if line == nil || line.next == Unstarted {
			continue
		}
		s := Standing{Next: line.next}
		for _, l := range line.leases.leases {
			count := int64(bits.OnesCount32(l.members))
			if s.Unfinished += count; l.isInFlight(now) {
				s.InFlight += count
			} else if l.Attempts > 0 {
				s.Retrying += count
			}
			if l.lane != nil {
				s.addLane(l)
			}
		}
		s.Unfinished += s.Waiting
		standings[line.queue] = s
	}
	return standings
}

func (s *Standing) addLane(l *lease) {
	if s.Waiting += l.lane.waiting; l.Attempts > 0 && l.lane.waiting > 0 && (s.Stuck.Waiting == 0 || l.lane.since < s.Stuck.Since) {
		s.Stuck = Stuck{l.first, l.lane.waiting, l.Attempts, l.lane.since}
	}
}

func (l *lease) isInFlight(now int64) bool { return l.Holder != nil && l.Until > now }

// CountInFlight adds the messages that each client has to counts.
func (f *Feed) CountInFlight(now int64, counts map[string]int64) {
	for _, line := range f.lines {
		if line == nil {
			continue
		}
		for _, l := range line.leases.leases {
			if l.isInFlight(now) {
				counts[l.Holder.ClientID] += int64(bits.OnesCount32(l.members))
			}
		}
	}
}
