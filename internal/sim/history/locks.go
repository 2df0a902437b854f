package history

import "time"

// TwoHolders is the flaw of a queue lock.
const TwoHolders Flaw = "two clients held one lock"

// lockTrust is how long after asking a client relies on a grant.
const lockTrust = 30 * time.Second

// checkLocks looks at grants only: a client that is paused can outlive any lease.
func (c *checker) checkLocks() {
	var grants, unlocks []*Op
	for _, op := range c.ops {
		if op.Kind == Lock && op.Outcome == OK && op.Reply.Value == 1 {
			grants = append(grants, op.Op)
		} else if op.Kind == Unlock && op.Outcome != Refused {
			unlocks = append(unlocks, op.Op)
		}
	}
	for _, first := range grants {
		for _, second := range grants {
			if first.Tag == second.Tag || first.Topic != second.Topic || first.Queue != second.Queue ||
				second.Return <= first.Return || second.Ended.Sub(first.Started) >= lockTrust {
				continue
			}
			// Either may have been granted first, and given up before the other was.
			givesWay := func(holder, next *Op) bool {
				return holder.Call < next.Return && len(where(unlocks, func(u *Op) bool {
					return u.Tag == holder.Tag && u.Queue == holder.Queue && u.Call < next.Return && u.Return > holder.Call
				})) > 0
			}
			if !givesWay(first, second) && !givesWay(second, first) {
				c.report(TwoHolders, "%s at %v and %s at %v", first.Tag, first.Ended, second.Tag, second.Ended)
			}
		}
	}
}
