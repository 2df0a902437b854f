package pop

import "math/bits"

// Standing counts a group's messages in one queue.
type Standing struct {
	// Next is the cursor, and Unfinished counts all before it that is still to be consumed.
	Next, Unfinished int64
	// Of those, InFlight are with consumers, and Retrying have been and will be again.
	// Waiting ones stand behind an earlier message of their message group.
	InFlight, Retrying, Waiting int64
	// Attempts is how often the first unfinished message has been delivered.
	Attempts int32
}

// Standings returns those of the queues that have a cursor.
func (f *Feed) Standings(now int64) map[int32]Standing {
	standings := map[int32]Standing{}
	for _, line := range f.lines {
		if line == nil || line.next == Unstarted {
			continue
		}
		s := Standing{Next: line.next}
		if first := line.leases.top(); first != nil {
			s.Attempts = first.Attempts
		}
		for _, l := range line.leases.leases {
			count := int64(bits.OnesCount32(l.members))
			if s.Unfinished += count; l.isInFlight(now) {
				s.InFlight += count
			} else if l.Attempts > 0 {
				s.Retrying += count
			}
			if l.lane != nil {
				s.Waiting += l.lane.waiting
			}
		}
		s.Unfinished += s.Waiting
		standings[line.queue] = s
	}
	return standings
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
