package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	catchUpPoll = 2 * time.Millisecond
	// A member that gets to where the leader was within nearEnough has caught up.
	nearEnough   = 2 * time.Second
	catchUpRetry = 100 * time.Millisecond
)

// CatchUp returns once this member has applied all that the leader had when it was called.
func (n *Node) CatchUp(ctx context.Context) error {
	view := n.View()
	switch {
	case view.Role == Leading, view.Role == StandingIn:
		return nil
	case view.Leader == nil:
		return ErrNoLeader
	}
	leader := n.greet(ctx, view.Leader.Address)[view.Leader.Address]
	if leader.err != nil || leader.Role != Leading {
		return errors.Join(ErrNoLeader, leader.err)
	}
	for n.hello().Applied < leader.Applied {
		if err := nap.For(ctx, catchUpPoll); err != nil {
			return fmt.Errorf("this member is behind the leader: %w", err)
		}
	}
	return nil
}

// IsReady reports whether clients may be sent here, and the group could now spare another
// member. A follower is ready once it has caught up and has the vote that it is meant to
// have. It stays so under any load, for as long as it knows a leader.
func (n *Node) IsReady() bool {
	v := n.View()
	if v.OtherLeader() == nil {
		return v.Leader != nil || v.Role == StandingIn
	}
	return n.caughtUp.Load() && !v.Self.IsJoining()
}

// keepUp notes when this member has caught up, after each time without a leader.
func (t *Tenure) keepUp() {
	n := t.node
	defer n.caughtUp.Store(false)
	for v := range Views(t.ctx, n) {
		if v.Leader == nil {
			n.caughtUp.Store(false)
		}
		for n.View().Leader != nil && !n.caughtUp.Load() {
			ctx, cancel := context.WithTimeout(t.ctx, nearEnough)
			err := n.CatchUp(ctx)
			cancel()
			if n.caughtUp.Store(err == nil); err != nil && nap.For(t.ctx, catchUpRetry) != nil {
				return
			}
		}
	}
}
