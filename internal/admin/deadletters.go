package admin

import (
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
)

// DeadLetters sums up a group's dead letters on one broker group.
type DeadLetters struct {
	Group    string `json:"group"`
	Broker   string `json:"broker"`
	Waiting  int64  `json:"waiting"`
	Replayed int64  `json:"replayed"`
	// Oldest is when the first that waits was given up.
	Oldest time.Time `json:"oldest,omitzero"`
}

// DeadLetterPage is part of the list of groups that have dead letters.
type DeadLetterPage struct {
	Groups []DeadLetters `json:"groups"`
	Paging
}

// Replay asks for one step of a replay.
type Replay struct {
	// Limit may be 0, to learn how many wait.
	Limit int `json:"limit"`
	// Before leaves out later dead letters. It is now, unless it is earlier.
	Before time.Time `json:"before,omitzero"`
}

// Replayed is how one step went.
type Replayed struct {
	Replayed int   `json:"replayed"`
	Waiting  int64 `json:"waiting"`
	// Before is for the next step, or messages that fail again would be replayed for ever.
	Before time.Time `json:"before"`
}

func (a *api) listDeadLetterGroups(r *http.Request) (any, error) {
	groups, paging, err := pageOfNames(queryOf(r), seen(r, a.broker.DeadLetterGroups(), a.seesGroup), func(group string) (*DeadLetters, error) {
		sum, err := a.broker.DeadLetters(group, math.MaxInt64)
		if sum.Waiting+sum.Replayed == 0 {
			return nil, err
		}
		return &DeadLetters{group, a.broker.Name(), sum.Waiting, sum.Replayed, TimeOf(sum.Oldest)}, err
	})
	return DeadLetterPage{groups, paging}, err
}

func (a *api) listDeadLetters(r *http.Request) (any, error) {
	q := queryOf(r)
	all := q.flag("all")
	return a.browse(q, func(out *broker.Messages, browse broker.Browse) (*broker.Place, error) {
		return a.broker.BrowseDeadLetters(out, r.PathValue("group"), all, browse)
	})
}

func (a *api) replay(r *http.Request, step Replay) (any, error) {
	if step.Limit < 0 || step.Limit > MaxPage {
		return nil, fmt.Errorf("%w: limit must be from 0 to %d", broker.ErrInvalid, MaxPage)
	}
	before, err := a.broker.Watershed()
	if err != nil {
		return nil, err
	}
	if !step.Before.IsZero() {
		before = min(before, step.Before.UnixMilli())
	}
	group := r.PathValue("group")
	count, commit, err := a.broker.Replay(group, step.Limit, before)
	if err := durable(commit, err); err != nil {
		return nil, err
	}
	if count > 0 {
		a.done(r, fmt.Sprintf("replayed %d", count))
	}
	left, err := a.broker.DeadLetters(group, before)
	return Replayed{count, left.Waiting, time.UnixMilli(before).UTC()}, err
}
