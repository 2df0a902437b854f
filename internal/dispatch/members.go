package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// partingTime lets a consumer that is closing acknowledge what it was working on.
const partingTime = time.Second

// Consumer is what a client says about its place in a group.
type Consumer struct {
	Group string
	group.Origin
	Push bool
	// Topics that are nil stay as they were.
	Topics []bookmark.Subscription
}

// Join keeps a client in a group. The first time creates the group, and fixes the
// moment from which messages are new to it.
func (p *Dispatcher) Join(c Consumer) (*store.Commit, error) {
	if err := errors.Join(naming.CheckGroup(c.Group), naming.CheckClientID(c.ClientID)); err != nil {
		return nil, err
	}
	member, load := pop.Member{ClientID: c.ClientID, Address: c.Address, Release: c.Release, Push: c.Push}, 0
	if c.Topics != nil {
		member.Subscriptions = map[string]filter.Expression{}
	}
	for _, t := range c.Topics {
		if load += t.Expression.Weight(); load > group.MaxLoad {
			return nil, fmt.Errorf("%w: a consumer has %d subscriptions at most, and fewer with long filters; use more consumers", refusal.ErrLimit, group.MaxLoad)
		}
		w, err := pop.NewWant(t.Expression)
		if err := cmp.Or(naming.CheckTopic(t.Topic), err); err != nil {
			return nil, err
		}
		member.Subscriptions[t.Topic] = w.Expression
	}
	if _, err := p.store.Change(func(d *store.Draft) error { return p.host.MayJoin(d, c.Group) }); err != nil {
		return nil, err
	}
	subscriptions := p.members.Join(time.Now(), c.Group, p.config.Sharer, member)
	if subscriptions == nil {
		return nil, p.refuseMember()
	}
	wants := make(map[string]pop.Want, len(subscriptions))
	for topic, e := range subscriptions {
		w, err := pop.NewWant(e)
		if err != nil {
			return nil, err
		}
		wants[topic] = w
	}
	return p.change(func(d *store.Draft) error {
		allowance := bookmark.Allowance{Draft: d, Group: c.Group}
		for topic, w := range wants {
			// Only the receives of a topic that there is no room for are refused, so that the others go on.
			if _, err := p.stateWant(&allowance, topic, w, bookmark.StartLast); err != nil && !errors.Is(err, bookmark.ErrTooManyUnborn) {
				return err
			}
		}
		return p.host.Ensure(d, c.Group)
	})
}

// Leave removes a client from a group. What was renewed for it goes to others in a moment.
func (p *Dispatcher) Leave(group, clientID string) {
	if p.members.Leave(group, clientID) {
		// It fails only without the lead, and the next leader renews nothing.
		_, _ = p.change(func(d *store.Draft) error {
			p.endRenewals(d, group, []string{clientID})
			return nil
		})
	}
}

// Disconnect has a client leave a group soon, unless it is heard again.
func (p *Dispatcher) Disconnect(group, clientID string) {
	p.members.Disconnect(time.Now(), group, clientID)
}

func (p *Dispatcher) endRenewals(d *store.Draft, group string, clientIDs []string) {
	if g := p.inMemory(d)[group]; g != nil {
		for _, f := range g.feeds {
			f.EndRenewals(clientIDs, d.Now()+partingTime.Milliseconds())
		}
		g.offer()
	}
}
