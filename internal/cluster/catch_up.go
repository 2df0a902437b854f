package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const catchUpPoll = 2 * time.Millisecond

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
