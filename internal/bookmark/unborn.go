package bookmark

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// MaxUnborn bounds a group's subscriptions to topics that have never existed. Clients
	// are told of a topic before its first send, so they may name any.
	MaxUnborn = 1000
	// UnbornLabel names that limit in metrics.
	UnbornLabel = "awaited-topics"
)

// ErrTooManyUnborn refuses one more.
var ErrTooManyUnborn = fmt.Errorf("%w: a group waits for %d topics at most that do not exist; create this one, or use another group", refusal.ErrLimit, MaxUnborn)

// Allowance keeps a group within MaxUnborn during one change, and counts its rows once at most.
type Allowance struct {
	Draft *store.Draft
	Group string

	unborn  int
	counted bool
}

// Admit comes before a subscription is stored, and counts it as stored unless it fails.
func (a *Allowance) Admit(topic string) error {
	if unborn, err := a.Draft.IsUnborn(topic); !unborn || err != nil {
		return err
	}
	if _, known, err := SubscriptionOf(a.Draft, a.Group, topic); known || err != nil {
		return err
	}
	if !a.counted {
		unborn, err := countUnborn(a.Draft, a.Group)
		if err != nil {
			return err
		}
		a.unborn, a.counted = unborn, true
	}
	if a.unborn >= MaxUnborn {
		return ErrTooManyUnborn
	}
	a.unborn++
	return nil
}

func countUnborn(d *store.Draft, group string) (count int, err error) {
	var failure error
	err = d.Scan(store.Subscriptions.Key().Text(group), func(name, _ []byte) {
		topic, _ := state.Key(name).CutText()
		if unborn, err := d.IsUnborn(topic); err != nil {
			failure = err
		} else if unborn {
			count++
		}
	})
	return count, errors.Join(err, failure)
}
