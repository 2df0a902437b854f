package cluster

import (
	"context"
	"fmt"
)

// Force makes this member the master of a new epoch, with the data that it has.
func (n *Node) Force(ctx context.Context) error {
	was := n.View()
	if was.Role == Leading {
		return fmt.Errorf("%w: this member leads already", ErrRefused)
	}
	for address, g := range n.greet(ctx, addressesOf(was.Members)...) {
		if g.err == nil && g.Role == Leading {
			return fmt.Errorf("%w: %s leads, so no force is needed; promote without --force, and then transfer", ErrRefused, address)
		}
	}
	err := n.use(func(t *Tenure) error {
		t.end(errForced)
		return nil
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	if _, err := n.await(ctx, func(v *View) bool { return v.Epoch > was.Epoch && v.Role == Leading }); err != nil {
		return ErrInDoubt
	}
	return nil
}
