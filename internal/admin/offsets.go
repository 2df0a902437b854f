package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// Lag is a group's place in each of its queues on one broker group.
type Lag struct {
	Paused bool       `json:"paused"`
	Queues []QueueLag `json:"queues"`
}

// QueueLag is a group's place in a queue that has the offsets from Min up to Max.
type QueueLag struct {
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	Queue  int32  `json:"queue"`
	Min    int64  `json:"min"`
	Max    int64  `json:"max"`
	// Offset is the next to read. Unless it is Committed, it is where the group would start.
	Offset    int64 `json:"offset"`
	Committed bool  `json:"committed"`
	Lag       int64 `json:"lag"`
	// Oldest is the store time of the first unread message, and LagMillis its age.
	Oldest    time.Time `json:"oldest,omitzero"`
	LagMillis int64     `json:"lagMillis"`
	// PerMessage says that the group receives message by message, so that Offset is its first
	// unfinished one. Of the lag, InFlight are with consumers, Retrying will be again, and
	// Waiting stand behind an earlier message of their message group.
	PerMessage bool  `json:"perMessage,omitempty"`
	InFlight   int64 `json:"inFlight,omitempty"`
	Retrying   int64 `json:"retrying,omitempty"`
	Waiting    int64 `json:"waiting,omitempty"`
}

func (a *api) showLag(r *http.Request) (any, error) {
	if err := a.broker.AwaitCurrent(); err != nil {
		return nil, err
	}
	config, err := a.broker.Group(r.PathValue("group"))
	if err != nil {
		return nil, err
	}
	lags, err := a.seenLags(r, config.Name)
	if err != nil {
		return nil, err
	}
	answer := Lag{Paused: config.Paused, Queues: []QueueLag{}}
	for _, lag := range lags {
		q := QueueLag{Topic: lag.Topic, Broker: a.broker.Name(), Queue: lag.Queue, Min: lag.Min, Max: lag.Max, Offset: lag.Offset, Committed: lag.Committed, Lag: lag.Behind()}
		q.PerMessage, q.InFlight, q.Retrying, q.Waiting = lag.PerMessage, lag.InFlight, lag.Retrying, lag.Waiting
		oldest, age, err := a.broker.OldestBehind(lag)
		if err != nil {
			return nil, err
		}
		q.Oldest, q.LagMillis = TimeOf(oldest), age.Milliseconds()
		answer.Queues = append(answer.Queues, q)
	}
	return answer, nil
}

// Reset moves a group in one topic. A preview has the same form as the request that carries it out.
type Reset struct {
	Topic string `json:"topic"`
	Moves []Move `json:"moves"`
}

// Move is one queue's part of a Reset. From only informs.
type Move struct {
	Queue int32 `json:"queue"`
	From  int64 `json:"from"`
	To    int64 `json:"to"`
}

func (a *api) previewReset(r *http.Request) (any, error) {
	q := queryOf(r)
	only, offset, since := q.number("queue", -1, 0, math.MaxInt32), q.number("offset", -1, 0, math.MaxInt64), int64(0)
	switch to := q.Get("to"); {
	case (to == "") == (offset < 0), offset >= 0 && only < 0:
		q.refuse("give either to (start, end or a time), or an offset with its queue")
	case to == "end":
		since = math.MaxInt64
	case to != "start":
		since = q.time("to", 0)
	}
	if err := cmp.Or(q.err, a.broker.AwaitCurrent()); err != nil {
		return nil, err
	}
	moves, err := a.broker.PlanReset(r.PathValue("group"), q.Get("topic"), broker.ResetWish{Queue: int32(only), Offset: offset, Time: since})
	preview := Reset{Topic: q.Get("topic")}
	for _, move := range moves {
		preview.Moves = append(preview.Moves, Move(move))
	}
	return preview, err
}

func (a *api) reset(r *http.Request, wish Reset) (any, error) {
	if len(wish.Moves) == 0 {
		return nil, fmt.Errorf("%w: moves is empty; send what the preview gave", broker.ErrInvalid)
	}
	if err := a.allowMove(r, wish.Topic, auth.Subscribe|auth.Administer); err != nil {
		return nil, err
	}
	offsets := make(map[int32]int64, len(wish.Moves))
	for _, move := range wish.Moves {
		offsets[move.Queue] = move.To
	}
	if err := durable(a.broker.ResetOffsets(r.PathValue("group"), wish.Topic, offsets, a.broker.Who(callerOf(r)))); err != nil {
		return nil, err
	}
	return a.done(r, "reset in topic "+wish.Topic), nil
}

// Start names a topic that a group is to read from its first message.
type Start struct {
	Topic string `json:"topic"`
}

func (a *api) startAtFirst(r *http.Request, wish Start) (any, error) {
	if err := a.allowMove(r, wish.Topic, auth.Subscribe|auth.Administer); err != nil {
		return nil, err
	}
	changed, commit, err := a.broker.StartAtFirst(r.PathValue("group"), wish.Topic)
	if err := durable(commit, err); err != nil || !changed {
		return Done{"unchanged"}, err
	}
	return a.done(r, "starts at the beginning of topic "+wish.Topic), nil
}

// allowMove checks a move of the path's group in a topic, which creates the group if there is none.
func (a *api) allowMove(r *http.Request, topic string, onTopic auth.Action) error {
	needs := []auth.Need{auth.OnTopic(onTopic, topic)}
	if _, err := a.broker.Group(r.PathValue("group")); err != nil {
		needs = append(needs, auth.OnGroup(auth.Create, r.PathValue("group")))
	}
	return a.allow(r, needs...)
}
