package nameserver

import (
	"errors"
	"time"
)

// rivalMemory is the longest that one of Apache's brokers takes to register again.
const rivalMemory = time.Minute

// rival is another group that has been seen under our name. A name server that
// restarts forgets it, and we must not be the first to come back.
type rival struct {
	seen  time.Time
	taken error
}

// weigh returns the outcome of a look at a name server, or the last refusal while that is recent.
func (r *rival) weigh(outcome error) error {
	if errors.Is(outcome, ErrNameTaken) {
		r.seen, r.taken = time.Now(), outcome
	}
	if outcome == nil && time.Since(r.seen) < rivalMemory {
		return r.taken
	}
	return outcome
}
