package admin

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/trace"
)

// maxLookups run at once. Each may read a good deal.
const maxLookups = 4

func (a *api) traceRoutes() Routes {
	running := make(chan struct{}, maxLookups)
	inTurn := func(handle Handler) Handler {
		return func(r *http.Request) (any, error) {
			select {
			case running <- struct{}{}:
			case <-r.Context().Done():
				return nil, r.Context().Err()
			}
			defer func() { <-running }()
			return handle(r)
		}
	}
	return Routes{
		"GET /api/v1/trace":                          AnyAccount.May(inTurn(a.showJourney)),
		"GET /api/v1/trace/facts":                    AnyAccount.May(inTurn(a.showFacts)),
		"POST /api/v1/messages/{position}/redeliver": AnyAccount.May(a.redeliver),
	}
}

func isEmpty(facts trace.Facts) bool { return len(facts.Copies) == 0 && len(facts.Reports) == 0 }

// showJourney answers for this broker group alone.
func (a *api) showJourney(r *http.Request) (any, error) {
	q := queryOf(r)
	if q.err != nil {
		return nil, q.err
	}
	key := q.Get("key")
	facts, err := a.broker.Journeys().Trace(CallerOf(r), key)
	if _, position, isOffsetID := message.ParseID(key); err == nil && isEmpty(facts) && isOffsetID {
		search := facts.Search
		if facts, err = a.broker.Journeys().TraceAt(CallerOf(r), position); facts.ID == "" {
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
		return a.broker.Journeys().TraceAt(CallerOf(r), position)
	}
	return a.broker.Journeys().Trace(CallerOf(r), q.Get("key"))
}

// Trace asks broker groups about a key or an id, and makes one journey of their
// answers. If some fail, it returns what the others know, with an error as Everywhere does.
func Trace(ctx context.Context, brokers []*Client, key string) (trace.Journey, error) {
	all, err := askForFacts(ctx, brokers, "key", key)
	// Both kinds of id look alike, so it is read as an offset id only if it is nothing else.
	host, position, isOffsetID := message.ParseID(key)
	if !isOffsetID || slices.ContainsFunc(all, func(facts trace.Facts) bool { return !isEmpty(facts) }) {
		return trace.Assemble(key, all...), err
	}
	holders := brokers
	if i := slices.IndexFunc(brokers, func(b *Client) bool { return slices.Contains(b.Remoting, host.String()) }); i >= 0 {
		holders = brokers[i : i+1]
	}
	there, thereErr := askForFacts(ctx, holders, "position", strconv.FormatInt(position, 10))
	switch there = slices.DeleteFunc(there, isEmpty); {
	case len(there) == 1 && there[0].ID != "" && len(brokers) > 1:
		all, err = askForFacts(ctx, brokers, "key", there[0].ID) // Its retries and traces may be anywhere.
	case len(there) > 0:
		all = there
	case err == nil:
		err = thereErr
	}
	return trace.Assemble(key, all...), err
}

func askForFacts(ctx context.Context, brokers []*Client, name, value string) (all []trace.Facts, err error) {
	answers, err := Everywhere(brokers, func(c *Client) (trace.Facts, error) {
		return Get[trace.Facts](ctx, c, "trace/facts", url.Values{name: {value}})
	})
	for _, answer := range answers {
		all = append(all, answer.Value)
	}
	return all, err
}

// Redelivery asks for one message to be delivered again to one group.
type Redelivery struct {
	Group string `json:"group"`
}

func (a *api) redeliver(r *http.Request) (any, error) {
	position, positionErr := positionIn(r)
	wish, err := decode[Redelivery](r)
	if err := errors.Join(positionErr, err); err != nil {
		return nil, err
	}
	// The group's members get to read it, so the caller must be able to.
	if err := a.allow(r, auth.OnGroup(auth.Administer, wish.Group)); err != nil {
		return nil, err
	}
	if _, err := a.broker.AllowAt(CallerOf(r), auth.Subscribe, position); err != nil {
		return nil, err
	}
	if err := durable(a.broker.Redeliver(position, wish.Group, a.broker.Who(CallerOf(r)))); err != nil {
		return nil, err
	}
	return a.done(r, "offered again to group "+wish.Group), nil
}
