package admin

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

// Held is a timer, a retry or a transaction.
type Held struct {
	Broker   string    `json:"broker"`
	Position int64     `json:"position"`
	Topic    string    `json:"topic"`
	Queue    int32     `json:"queue"`
	ID       string    `json:"id,omitempty"`
	Keys     []string  `json:"keys,omitempty"`
	Tag      string    `json:"tag,omitempty"`
	BodySize int       `json:"bodySize"`
	Stored   time.Time `json:"stored"`
	// Due is the time of a timer's delivery, or of an open transaction's next check.
	Due           time.Time `json:"due,omitzero"`
	ProducerGroup string    `json:"producerGroup,omitempty"`
	Checks        uint8     `json:"checks,omitempty"`
	// Cursor is the "from" of a page that starts here.
	Cursor string `json:"cursor"`
}

// HeldPage is part of a list of timers or transactions.
type HeldPage struct {
	Messages []Held `json:"messages"`
	Paging
}

func (a *api) describeHeld(h broker.HeldMessage) Held {
	m, labels := h.Message, h.Message.Properties().Labels()
	described := Held{
		Broker: a.broker.Name(), Position: h.Position, Topic: string(m.Topic()), Queue: m.Queue(),
		ID: string(labels.UniqueID), Keys: splitKeys(string(labels.Keys)), Tag: string(labels.Tag),
		BodySize: len(m.Body()), Stored: TimeOf(m.StoreTime()),
		ProducerGroup: string(m.Properties().Get(message.PropertyProducerGroup)), Checks: h.Checks,
		Cursor: fmt.Sprintf("%d.%d", h.Due, h.Position),
	}
	if h.Reason != broker.UnresolvedTransactions {
		described.Due = TimeOf(h.Due)
	}
	return described
}

func (a *api) listTimers(r *http.Request) (any, error) {
	return a.listHeld(r, queryOf(r), broker.Timers)
}

func (a *api) listTransactions(r *http.Request) (any, error) {
	q, reason := queryOf(r), broker.UnresolvedTransactions
	switch state := q.Get("state"); state {
	case "", "unresolved":
	case "open":
		reason = broker.OpenTransactions
	default:
		q.refuse("state is %.40q, and must be unresolved or open", state)
	}
	return a.listHeld(r, q, reason)
}

func (a *api) listHeld(r *http.Request, q *query, reason broker.Reason) (any, error) {
	var from broker.Cursor
	limit, topic := q.limit(), q.Get("topic")
	if q.cursor(&from.Due, &from.Position); q.err != nil {
		return nil, q.err
	}
	page := HeldPage{Messages: []Held{}}
	sees := func(topic string) bool {
		return a.broker.Sees(callerOf(r), auth.OnTopic(auth.Subscribe|auth.Administer, topic))
	}
	var afterLast broker.Cursor
	add := func(h broker.HeldMessage) bool {
		if own := string(h.Message.Topic()); (topic == "" || topic == own) && sees(own) {
			page.Messages, afterLast = append(page.Messages, a.describeHeld(h)), h.Next()
		}
		return len(page.Messages) < limit
	}
	if q.Has("id") {
		if topic != "" && !sees(topic) {
			return page, nil
		}
		found, err := a.findHeld(topic, q.Get("id"))
		for _, h := range found {
			// A transaction is found whether it is open or unresolved.
			if (h.Reason == broker.Timers) == (reason == broker.Timers) {
				add(h)
			}
		}
		return page, err
	}
	next, err := a.broker.ListHeld(reason, from, add)
	isOperator, isFull := a.broker.Sees(callerOf(r), auth.OperateCluster), len(page.Messages) == limit
	if isFull && !isOperator { // The lack of a cursor would tell that no other account has a later one.
		next = &afterLast
	}
	if next != nil {
		if page.Next = fmt.Sprintf("%d.%d", next.Due, next.Position); !isFull && !isOperator {
			page.Next = seal(page.Next)
		}
	}
	return page, err
}

// findHeld takes a position for an id, since a message need not have one.
func (a *api) findHeld(topic, id string) ([]broker.HeldMessage, error) {
	found, err := a.broker.FindHeld(topic, id)
	if position, notNumber := strconv.ParseUint(id, 10, 63); len(found) == 0 && err == nil && notNumber == nil {
		return a.broker.HeldAt(int64(position))
	}
	return found, err
}

func (a *api) recall(r *http.Request) (any, error) {
	return a.endHold(r, "recalled", func(position int64) (*broker.Commit, error) { return a.broker.RecallAt(position) })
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
	return a.endHold(r, done, func(position int64) (*broker.Commit, error) {
		return a.broker.Settle(position, broker.AnyGroup, outcome)
	})
}

// endHold acts on the message that the path names, and answers once that is durable.
func (a *api) endHold(r *http.Request, done string, act func(position int64) (*broker.Commit, error)) (any, error) {
	position, err := positionIn(r)
	if err != nil {
		return nil, err
	}
	if _, err := a.broker.AllowAt(callerOf(r), auth.Publish|auth.Administer, position); err != nil {
		return nil, err
	}
	if err := durable(act(position)); err != nil {
		return nil, err
	}
	return a.done(r, done), nil
}
