package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/frame"
	"github.com/apogeemq/apogee/internal/roster"
)

// changePatience fits in the time that an admin request may take.
const changePatience = 4 * time.Second

// ErrInDoubt says that a change was proposed, and may yet take effect.
var ErrInDoubt = errors.New("the group has not confirmed the change, which may yet take effect; see `apogee cluster status`")

// asLeader runs one change at a time.
func (n *Node) asLeader(ctx context.Context, change func(context.Context, *Tenure) error) error {
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	select {
	case n.changing <- struct{}{}:
		defer n.changing.Unlock()
	case <-ctx.Done():
		return fmt.Errorf("%w: another change is under way; try again", ErrRefused)
	}
	if n.View().Role != Leading {
		return ErrNoLeader
	}
	return n.use(func(t *Tenure) error {
		defer context.AfterFunc(t.ctx, cancel)()
		return change(ctx, t)
	})
}

func (t *Tenure) roster() *roster.Roster { return t.node.View().roster }

func (t *Tenure) enact(ctx context.Context, next *roster.Roster, what, address string) error {
	if err := t.replica.Load().ProposeRoster(ctx, next); err != nil {
		return err
	}
	v, err := t.node.await(ctx, func(v *View) bool { return v.roster.Version >= next.Version })
	if err != nil || !bytes.Equal(v.roster.Encode(), next.Encode()) {
		return ErrInDoubt
	}
	t.node.log.Info("the roster has changed", "change", what, "member", address)
	return nil
}

func (t *Tenure) find(address string) (*Member, error) {
	if m := t.roster().At(address); m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("%w: no member is at %.255s; `apogee cluster status` lists them", ErrRefused, address)
}

// Add takes in a broker that waits at an address. Unless it was started as a slave,
// it gets a vote once it has caught up.
func (n *Node) Add(ctx context.Context, address string) error {
	return n.asLeader(ctx, func(ctx context.Context, t *Tenure) error {
		g := n.greet(ctx, address)[address]
		if g.err != nil {
			return fmt.Errorf("%w: start the new member first, with --peers and an empty directory: %w", ErrRefused, g.err)
		}
		return t.add(ctx, address, g.hello, g.Slave)
	})
}

func (t *Tenure) add(ctx context.Context, address string, h *hello, slave bool) error {
	n := t.node
	switch r := t.roster(); {
	case r.Member(h.ID) != nil:
		return nil
	case h.Role != Waiting:
		return fmt.Errorf("%w: %s has data already; start it with --peers and an empty directory", ErrRefused, address)
	case len(r.Members) >= roster.MaxMembers:
		return fmt.Errorf("%w: a group has %d members at most; remove one", ErrRefused, roster.MaxMembers)
	case h.Card.Level < r.Level:
		return fmt.Errorf("%w: the group writes records of level %d and %s knows level %d; upgrade it", ErrRefused, r.Level, address, h.Card.Level)
	}
	if self := n.View().Self; self.Address == "" {
		var found bool
		if self.Address, found = n.findSelf(n.greet(ctx, h.Peers...)); !found {
			return fmt.Errorf("%w: none of the addresses that %s was started with leads here; name this broker in its --peers", ErrRefused, address)
		}
		if err := t.enact(ctx, t.roster().With(self), "named", self.Address); err != nil {
			return err
		}
	}
	return t.enact(ctx, t.roster().With(Member{ID: h.ID, Address: address, Slave: slave, Card: h.Card}), "added", address)
}

// askToJoin is a slave's Add.
func (n *Node) askToJoin(ctx context.Context, master string) error {
	o, err := n.request(ctx, master, serviceJoin)
	if o.Leader != "" {
		_, err = n.request(ctx, o.Leader, serviceJoin)
	}
	return err
}

func (n *Node) serveJoin(ctx context.Context, conn net.Conn, from *hello) {
	if leader := n.View().OtherLeader(); leader != nil {
		_ = frame.WriteJSON(conn, outcome{ErrNoLeader.Error(), leader.Address})
		return
	}
	address := reachableAt(from, conn)
	if g := n.greet(ctx, address)[address]; g.err != nil || g.ID != from.ID {
		sendOutcome(conn, errors.Join(fmt.Errorf("the master cannot reach this slave at %s; run `apogee cluster add` with an address at which it can", address), g.err))
		return
	}
	sendOutcome(conn, n.asLeader(ctx, func(ctx context.Context, t *Tenure) error { return t.add(ctx, address, from, true) }))
}

// Remove takes a member out of the group for good.
func (n *Node) Remove(ctx context.Context, address string) error {
	return n.asLeader(ctx, func(ctx context.Context, t *Tenure) error {
		m, err := t.find(address)
		if err != nil {
			return err
		}
		if m.ID == n.View().Self.ID {
			return fmt.Errorf("%w: %s leads; run `apogee cluster transfer` first", ErrRefused, address)
		}
		return t.enactWithMajority(ctx, t.roster().Without(m.ID), "removed", address)
	})
}

// Promote gives a slave a vote.
func (n *Node) Promote(ctx context.Context, address string) error {
	return n.asLeader(ctx, func(ctx context.Context, t *Tenure) error {
		m, err := t.find(address)
		if err != nil || m.Voter {
			return err
		}
		return t.giveVote(ctx, *m)
	})
}

// nearEntries is how far a healthy member may trail a busy leader.
const nearEntries = 32

func (t *Tenure) giveVote(ctx context.Context, m Member) error {
	applied := t.applied()
	others, err := t.replica.Load().Progress(ctx)
	if err != nil {
		return err
	}
	if p := others[m.ID]; !p.Replicating || p.Match+nearEntries < applied {
		return fmt.Errorf("%w: %s is offline or still catching up; try again once it has", ErrRefused, m.Address)
	}
	m.Voter, m.Slave = true, false
	return t.enactWithMajority(ctx, t.roster().With(m), "promoted", m.Address)
}

// enactWithMajority refuses a roster that could commit nothing more, not even its own undoing.
func (t *Tenure) enactWithMajority(ctx context.Context, next *roster.Roster, what, address string) error {
	others, err := t.replica.Load().Progress(ctx)
	if err != nil {
		return err
	}
	voters, _ := next.Votes()
	online := 1
	for _, id := range voters {
		if others[id].Replicating {
			online++
		}
	}
	if 2*online <= len(voters) {
		return fmt.Errorf("%w: only %d of the %d voters would be online; remove those that are down first", ErrRefused, online, len(voters))
	}
	return t.enact(ctx, next, what, address)
}
