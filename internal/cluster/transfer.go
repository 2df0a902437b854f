package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/replica"
)

const (
	// yieldNotice lets the requests that front ends have begun reach the store.
	yieldNotice = 10 * time.Millisecond
	// yieldPatience is longer than Raft waits for the heir.
	yieldPatience = 2 * time.Second
)

// Transfer hands the lead to the voter at an address or, for "", to the one that
// has most. No change that was begun is left in doubt.
func (n *Node) Transfer(ctx context.Context, address string) error {
	return n.asLeader(ctx, func(ctx context.Context, t *Tenure) error {
		was, heir := n.View(), new(Member)
		if address != "" {
			var err error
			if heir, err = t.find(address); err != nil || heir.ID == was.Self.ID {
				return err
			}
		}
		if voters, _ := was.roster.Votes(); len(voters) == 1 {
			return fmt.Errorf("%w: no other member votes; promote a slave first", ErrRefused)
		}
		began := time.Now()
		n.update(func() { n.yielding = true })
		defer n.update(func() { n.yielding = false })
		_ = nap.For(ctx, yieldNotice)
		if err := t.replica.Load().Yield(ctx, heir.ID); errors.Is(err, replica.ErrNoHeir) {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		} else if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, yieldPatience)
		defer cancel()
		v, err := n.await(ctx, func(v *View) bool { return v.Term > was.Term && v.Leader != nil })
		if err != nil {
			return ErrInDoubt
		}
		n.log.Info("handed over the lead", "to", v.Leader.Address, "took", time.Since(began))
		return nil
	})
}
