package admin

import (
	"math"
	"net/http"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/trace"
)

// maxLookups run at once. Each may read a good deal.
const maxLookups = 4

func (a *api) inTurn(lookUp Handler) Handler {
	return func(r *http.Request) (any, error) {
		select {
		case a.lookups <- struct{}{}:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
		defer func() { <-a.lookups }()
		return lookUp(r)
	}
}

// showJourney answers for this broker group alone.
func (a *api) showJourney(r *http.Request) (any, error) {
	q := queryOf(r)
	if q.err != nil {
		return nil, q.err
	}
	key := q.Get("key")
	facts, err := a.broker.Journeys().Trace(callerOf(r), key)
	if _, position, isOffsetID := message.ParseID(key); err == nil && !facts.Found() && isOffsetID {
		search := facts.Search
		if facts, err = a.broker.Journeys().TraceAt(callerOf(r), position); facts.ID == "" {
			facts.Search = search
		}
	}
	return trace.Assemble(key, facts), err
}

func (a *api) showFacts(r *http.Request) (any, error) {
	q := queryOf(r)
	position := q.number("position", -1, 0, math.MaxInt64)
	switch {
	case q.err != nil:
		return nil, q.err
	case position >= 0:
		return a.broker.Journeys().TraceAt(callerOf(r), position)
	}
	return a.broker.Journeys().Trace(callerOf(r), q.Get("key"))
}

// Redelivery asks for one message to be delivered again to one group.
type Redelivery struct {
	Group string `json:"group"`
}

func (a *api) redeliver(r *http.Request, wish Redelivery) (any, error) {
	position, err := positionIn(r)
	if err != nil {
		return nil, err
	}
	// The group's members get to read it, so the caller must be able to.
	if err := a.allow(r, auth.OnGroup(auth.Administer, wish.Group)); err != nil {
		return nil, err
	}
	if _, err := a.broker.AllowAt(callerOf(r), auth.Subscribe, position); err != nil {
		return nil, err
	}
	if err := durable(a.broker.Redeliver(position, wish.Group, a.broker.Who(callerOf(r)))); err != nil {
		return nil, err
	}
	return a.done(r, "offered again to group "+wish.Group), nil
}
