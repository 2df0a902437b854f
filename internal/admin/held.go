package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

const maxPage = 1000

type heldMessage struct {
	Position      int64     `json:"position"`
	Topic         string    `json:"topic"`
	Queue         int32     `json:"queue"`
	ID            string    `json:"id,omitempty"`
	Keys          []string  `json:"keys,omitempty"`
	Tag           string    `json:"tag,omitempty"`
	BodySize      int       `json:"bodySize"`
	Stored        time.Time `json:"stored"`
	Due           time.Time `json:"due,omitzero"`
	ProducerGroup string    `json:"producerGroup,omitempty"`
	Checks        uint8     `json:"checks,omitempty"`
}

type page struct {
	Messages []heldMessage `json:"messages"`
	// Next is the value of "from" for the next page. A page may be empty and still have one.
	Next string `json:"next,omitempty"`
}

func describe(h broker.HeldMessage) heldMessage {
	m, labels := h.Message, h.Message.Properties().Labels()
	described := heldMessage{
		Position: h.Position, Topic: string(m.Topic()), Queue: m.Queue(),
		ID: string(labels.UniqueID), Keys: strings.Fields(string(labels.Keys)), Tag: string(labels.Tag),
		BodySize: len(m.Body()), Stored: time.UnixMilli(m.StoreTime()).UTC(),
		ProducerGroup: string(m.Properties().Get(message.PropertyProducerGroup)), Checks: h.Checks,
	}
	if h.Reason != broker.UnresolvedTransactions {
		described.Due = time.UnixMilli(h.Due).UTC()
	}
	return described
}

func (a *api) listTimers(r *http.Request) (any, error) { return a.list(r, broker.Timers) }

func (a *api) listTransactions(r *http.Request) (any, error) {
	switch state := r.FormValue("state"); state {
	case "", "unresolved":
		return a.list(r, broker.UnresolvedTransactions)
	case "open":
		return a.list(r, broker.OpenTransactions)
	default:
		return nil, fmt.Errorf("%w: state is %.40q, and must be unresolved or open", broker.ErrInvalid, state)
	}
}

func (a *api) list(r *http.Request, reason broker.Reason) (any, error) {
	limit, err := strconv.Atoi(cmp.Or(r.FormValue("limit"), "100"))
	if err != nil || limit < 1 || limit > maxPage {
		return nil, fmt.Errorf("%w: limit must be from 1 to %d", broker.ErrInvalid, maxPage)
	}
	var from broker.Cursor
	if _, err := fmt.Sscanf(cmp.Or(r.FormValue("from"), "0.0"), "%d.%d", &from.Due, &from.Position); err != nil || from.Due < 0 || from.Position < 0 {
		return nil, fmt.Errorf("%w: from must be the next of an earlier page", broker.ErrInvalid)
	}
	result, topic := page{Messages: []heldMessage{}}, r.FormValue("topic")
	next, err := a.broker.ListHeld(reason, from, func(h broker.HeldMessage) bool {
		if topic == "" || topic == string(h.Message.Topic()) {
			result.Messages = append(result.Messages, describe(h))
		}
		return len(result.Messages) < limit
	})
	if next != nil {
		result.Next = fmt.Sprintf("%d.%d", next.Due, next.Position)
	}
	return result, err
}

func (a *api) recall(r *http.Request) (any, error) {
	return a.change(r, "recalled", func(position int64) (*broker.Commit, error) { return a.broker.RecallAt(position) })
}

func (a *api) settle(r *http.Request) (any, error) {
	outcome, done := broker.Committed, "committed"
	switch r.PathValue("outcome") {
	case "commit":
	case "rollback":
		outcome, done = broker.RolledBack, "rolled back"
	default:
		return nil, fmt.Errorf("%w: the path must end in commit or rollback", broker.ErrInvalid)
	}
	return a.change(r, done, func(position int64) (*broker.Commit, error) {
		return a.broker.Settle(position, broker.AnyGroup, outcome)
	})
}

// change acts on the message that the path names, and answers once that is durable.
func (a *api) change(r *http.Request, done string, act func(position int64) (*broker.Commit, error)) (any, error) {
	position, err := strconv.ParseInt(r.PathValue("position"), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%w: the position must be a number from a listing", broker.ErrInvalid)
	}
	if err := durable(act(position)); err != nil {
		return nil, err
	}
	return a.done(r, done), nil
}
