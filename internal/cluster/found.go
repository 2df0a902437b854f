package cluster

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/roster"
)

// Init founds a group of the peers that this member was started with.
func (n *Node) Init(ctx context.Context) error {
	if _, err := n.planGroup(ctx); err != nil {
		return err
	}
	// Always the same one does it, so that two commands at once cannot found two groups.
	_, err := n.request(ctx, slices.Min(n.config.Peers), serviceFound)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return nil
}

func (n *Node) serveFound(ctx context.Context, conn net.Conn, _ *hello) {
	n.changing.Lock()
	defer n.changing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	r, err := n.planGroup(ctx)
	if err == nil {
		select {
		case n.founding <- r:
		default: // An earlier request is still being carried out.
		}
		_, err = n.await(ctx, func(v *View) bool { return v.Role != Waiting })
	}
	sendOutcome(conn, err)
}

// planGroup makes sure that every peer is new and has been told the same.
func (n *Node) planGroup(ctx context.Context) (*roster.Roster, error) {
	peers := slices.Sorted(slices.Values(n.config.Peers))
	if n.View().Role != Waiting || len(peers) == 0 {
		return nil, fmt.Errorf("%w: only a broker that was started with --peers and an empty directory can found a group; see `apogee cluster status`", ErrRefused)
	}
	greetings := n.greet(ctx, peers...)
	r := &roster.Roster{Group: roster.NewID(), Level: n.config.Card.Level}
	for _, address := range peers {
		switch g := greetings[address]; {
		case g.err != nil:
			return nil, fmt.Errorf("%w: every peer must be running: %w", ErrRefused, g.err)
		case g.Role != Waiting:
			return nil, fmt.Errorf("%w: %s has data already; if it is of this group, nothing is left to do, and otherwise check --peers and its --data-dir", ErrRefused, address)
		case !slices.Equal(slices.Sorted(slices.Values(g.Peers)), peers):
			return nil, fmt.Errorf("%w: %s was started with the peers %s, and this one with %s; give all the same list",
				ErrRefused, address, strings.Join(g.Peers, ","), strings.Join(peers, ","))
		case r.Member(g.ID) != nil:
			return nil, fmt.Errorf("%w: %s and %s are the same broker; list each once", ErrRefused, r.Member(g.ID).Address, address)
		default:
			r = r.With(Member{ID: g.ID, Address: address, Voter: true, Card: g.Card})
			r.Level = min(r.Level, g.Card.Level)
		}
	}
	if _, listed := n.findSelf(greetings); !listed {
		return nil, fmt.Errorf("%w: none of the peers %s leads to this broker; add its own address to --peers", ErrRefused, strings.Join(peers, ","))
	}
	return r, nil
}
