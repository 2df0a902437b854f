package cluster

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
)

const (
	greetEvery = time.Second
	// A member that catches up is looked at more often.
	joinerEvery = 200 * time.Millisecond
)

// keepInTouch greets the other members. That invites the new ones, fences the
// deposed, and tells a leader what to do about the roster.
func (t *Tenure) keepInTouch() {
	n, problems := t.node, map[string]string{}
	for atHome := false; t.ctx.Err() == nil; {
		v := n.View()
		addresses := slices.Concat(addressesOf(v.Members), v.roster.Deposed)
		addresses = slices.DeleteFunc(addresses, func(address string) bool { return atHome && address == v.Self.Address })
		greetings := n.greet(t.ctx, addresses...)
		if g, asked := greetings[v.Self.Address]; asked && g.hello != nil && g.ID != 0 {
			if atHome = g.ID == v.Self.ID; !atHome {
				t.end(fmt.Errorf("%s belongs to the member at %s, where another broker answers; check --data-dir, --listen and --peer-port", n.config.Dir, v.Self.Address))
			}
		}
		t.noteProblems(v, greetings, problems)

		var next <-chan time.Time
		if slices.ContainsFunc(v.Members, Member.IsJoining) {
			next = time.After(joinerEvery)
		} else if len(addresses) > 0 {
			next = time.After(greetEvery)
		}
		if v.Role == Leading && len(v.Members) > 1 {
			err := n.asLeader(t.ctx, func(ctx context.Context, _ *Tenure) error { return t.tend(ctx, greetings) })
			if err != nil && t.ctx.Err() == nil {
				n.log.Debug("the roster cannot be brought up to date yet", "error", err)
			}
		}
		select {
		case <-next:
		case <-n.news:
		case <-t.ctx.Done():
		}
	}
}

// noteProblems logs when a member goes out of reach, and when it is back.
func (t *Tenure) noteProblems(v *View, greetings map[string]greeting, problems map[string]string) {
	n, silent := t.node, []uint64{}
	defer n.outOfReach.Store(&silent)
	for _, m := range v.Members {
		g, asked := greetings[m.Address]
		if !asked || m.ID == v.Self.ID || t.ctx.Err() != nil {
			continue
		}
		if errors.Is(g.err, context.DeadlineExceeded) {
			t.streams.reset(m.Address)
		}
		if g.err != nil {
			n.forgetUsurper(m.ID)
			silent = append(silent, m.ID)
		}
		switch problem := g.problem(m); {
		case problem != "" && problems[m.Address] == "":
			n.log.Warn("a member is out of reach", "member", m.Address, "cause", problem)
			problems[m.Address] = problem
		case problem == "" && problems[m.Address] != "":
			n.log.Info("a member is back", "member", m.Address)
			delete(problems, m.Address)
		}
	}
}

// IsOutOfReach reports whether a member has failed to answer in the last few seconds.
func (n *Node) IsOutOfReach(id uint64) bool {
	silent := n.outOfReach.Load()
	return silent != nil && slices.Contains(*silent, id)
}

func (g greeting) problem(m Member) string {
	switch {
	case g.err != nil:
		return g.err.Error()
	case g.ID == m.ID:
		return ""
	case g.Roster == nil:
		return "its data directory is new, and takes the place of the old one"
	}
	return fmt.Sprintf("member %d answers there, and not member %d; check its --data-dir", g.ID, m.ID)
}

// tend makes the first change that the roster needs. Each brings on another round.
func (t *Tenure) tend(ctx context.Context, greetings map[string]greeting) error {
	r := t.roster()
	var refusals error
	for _, m := range r.Members {
		g, greeted := greetings[m.Address]
		greeted = greeted && g.err == nil
		card := m.Card
		if m.ID == t.node.View().Self.ID {
			card = t.node.config.Card
		} else if greeted && g.ID == m.ID {
			card = g.Card
		}
		var err error
		switch {
		// A wiped member never gets its old id back. The new one is added before the
		// old one goes, so that a change of leader cannot lose the address.
		case r.At(m.Address).ID != m.ID:
			err = t.enactWithMajority(ctx, r.Without(m.ID), "replaced", m.Address)
		case greeted && g.Role == Waiting && r.Member(g.ID) == nil:
			err = t.add(ctx, m.Address, g.hello, m.Slave || g.Slave)
		case !reflect.DeepEqual(card, m.Card):
			m.Card = card
			err = t.enact(ctx, r.With(m), "updated", m.Address)
		case m.IsJoining():
			err = t.giveVote(ctx, m)
		default:
			continue
		}
		if !errors.Is(err, ErrRefused) {
			return err
		}
		refusals = errors.Join(refusals, err)
	}
	if upgraded := r.Upgraded(); upgraded != nil {
		return t.enact(ctx, upgraded, fmt.Sprint("level ", upgraded.Level), "all")
	}
	return refusals
}
