package dispatch

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// stateWant notes that a consumer has a filter on a topic, and reports whether that
// has changed the group's. The first fixes the moment from which messages are new to the group.
func (p *Dispatcher) stateWant(a *bookmark.Allowance, topic string, w pop.Want, start bookmark.Start) (changed bool, err error) {
	d, group := a.Draft, a.Group
	if err := p.host.Ensure(d, group); err != nil {
		return false, err
	}
	g := p.group(d, group)
	wants, loaded := g.wants[topic]
	if !loaded {
		if err := a.Admit(topic); err != nil {
			if errors.Is(err, bookmark.ErrTooManyUnborn) {
				p.config.Metrics.Refused(bookmark.UnbornLabel)
			}
			return false, err
		}
		if wants, err = loadWants(d, group, topic); err != nil {
			return false, err
		}
		if err := bookmark.SubscribeOnce(d, group, bookmark.Subscription{Topic: topic, Expression: w.Expression}, start); err != nil {
			return false, err
		}
	}
	wants, changed, room := wants.State(d.Now(), w)
	if g.wants[topic] = wants; !room {
		return false, fmt.Errorf("%w: group %s has had %d different filters on topic %s in the last two minutes; give its consumers the same one, or groups of their own",
			refusal.ErrLimit, group, pop.MaxWants, topic)
	}
	if !changed {
		return false, nil
	}
	g.offer()
	return true, store.Wants.Put(d, store.WantsOf(group).Text(topic), wants.Expressions())
}

// loadWants gives the consumers of the last leader's time a while to come back.
func loadWants(d *store.Draft, group, topic string) (wants pop.Wants, err error) {
	var stored []filter.Expression
	stored, _, err = store.Wants.Get(d, store.WantsOf(group).Text(topic))
	for _, e := range stored {
		w, invalid := pop.NewWant(e)
		if invalid == nil {
			wants, _, _ = wants.State(d.Now(), w)
		}
	}
	return wants, err
}
