package admin

import (
	"fmt"
	"net/http"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
)

// Topic is a topic on one broker group.
type Topic struct {
	Name        string    `json:"name"`
	Broker      string    `json:"broker"`
	ReadQueues  int32     `json:"readQueues"`
	WriteQueues int32     `json:"writeQueues"`
	Readable    bool      `json:"readable"`
	Writable    bool      `json:"writable"`
	Ordered     bool      `json:"ordered"`
	Created     time.Time `json:"created"`
	// Messages counts those that are kept, read or not.
	Messages int64 `json:"messages"`
	Dedup    Dedup `json:"dedup,omitzero"`
	// Duplicates and Conflicts count what Dedup has kept out: with the same body, and with another.
	Duplicates int64 `json:"duplicates,omitempty"`
	Conflicts  int64 `json:"conflicts,omitempty"`

	// The rest is left out of lists.
	Queues []Queue  `json:"queues,omitempty"`
	Groups []string `json:"groups,omitempty"`
}

// Dedup has a topic store one message for each value of a property. Its zero value is off.
type Dedup struct {
	Property string   `json:"property,omitempty"`
	Window   Duration `json:"window,omitzero"`
}

// Queue has the offsets from Min up to Max.
type Queue struct {
	Queue  int32     `json:"queue"`
	Min    int64     `json:"min"`
	Max    int64     `json:"max"`
	Newest time.Time `json:"newest,omitzero"`
}

// TopicPage is part of the list of topics.
type TopicPage struct {
	Topics []Topic `json:"topics"`
	Paging
}

// TopicChange leaves alone what it leaves out.
type TopicChange struct {
	Readable *bool `json:"readable,omitempty"`
	Writable *bool `json:"writable,omitempty"`
	Ordered  *bool `json:"ordered,omitempty"`
	// Layout has an ordered topic's count of queues on each broker group, so that any of them knows all.
	Layout map[string]int32 `json:"layout,omitempty"`
	Dedup  *Dedup           `json:"dedup,omitempty"`
}

// Orders reports whether the topic is to become ordered.
func (c TopicChange) Orders() bool { return c.Ordered != nil && *c.Ordered }

func (c TopicChange) applyTo(config *broker.TopicSettings) {
	if c.Dedup != nil {
		config.Dedup = broker.Dedup{Property: c.Dedup.Property, Window: time.Duration(c.Dedup.Window)}
	}
	set(&config.Readable, c.Readable)
	set(&config.Writable, c.Writable)
	if set(&config.Ordered, c.Ordered); config.Ordered && len(c.Layout) > 0 {
		config.Order.Layout = broker.Layout(c.Layout)
	}
}

// NewTopic has the defaults of a topic that is made on first use.
type NewTopic struct {
	Queues *int32 `json:"queues,omitempty"`
	TopicChange
}

func (a *api) listTopics(r *http.Request) (any, error) {
	q := queryOf(r)
	all := q.flag("all") || naming.IsGroupTopic(q.Get("prefix"))
	topics, paging, err := pageOfNames(q, seen(r, a.broker.Topics(), a.seesTopic), func(name string) (*Topic, error) {
		if topic, _ := a.broker.Topic(name); topic != nil && (all || !naming.IsGroupTopic(name)) {
			return a.describeTopic(topic, false)
		}
		return nil, nil
	})
	return TopicPage{topics, paging}, err
}

func (a *api) showTopic(r *http.Request) (any, error) {
	topic, err := a.broker.Topic(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	described, err := a.describeTopic(topic, true)
	if err != nil {
		return nil, err
	}
	described.Groups = seen(r, described.Groups, a.seesGroup)
	return described, nil
}

func (a *api) describeTopic(t *broker.Topic, inFull bool) (described *Topic, err error) {
	described = &Topic{
		Name: t.Name, Broker: a.broker.Name(), ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues,
		Readable: t.Readable, Writable: t.Writable, Ordered: t.Ordered, Created: TimeOf(t.Created),
		Dedup: Dedup{t.Dedup.Property, Duration(t.Dedup.Window)},
	}
	if t.Dedup.Property != "" {
		ledger, err := a.broker.KeyLedger(t)
		if err != nil {
			return nil, err
		}
		described.Duplicates, described.Conflicts = ledger.Repeats, ledger.Refused
	}
	for number := range t.Queues {
		q := Queue{Queue: number}
		if q.Min, err = a.broker.MinOffset(t.Name, number); err != nil {
			return nil, err
		}
		q.Max = a.broker.MaxOffset(t.Name, number)
		if described.Messages += q.Max - q.Min; !inFull {
			continue
		}
		newest, err := a.broker.StoredAt(t.Name, number, q.Max-1)
		if err != nil {
			return nil, err
		}
		q.Newest = TimeOf(newest)
		described.Queues = append(described.Queues, q)
	}
	if inFull {
		described.Groups, err = a.broker.Readers(t.Name)
	}
	return described, err
}

// createTopic may be repeated, so that a cluster can be brought into line after a failure.
func (a *api) createTopic(r *http.Request, wish NewTopic) (any, error) {
	config := broker.DefaultTopic(r.PathValue("topic"))
	set(&config.ReadQueues, wish.Queues)
	set(&config.WriteQueues, wish.Queues)
	wish.applyTo(&config)
	created, commit, err := a.broker.CreateTopic(config)
	if err := durable(commit, err); err != nil || !created {
		return Done{"unchanged"}, err
	}
	return a.done(r, "created"), nil
}

func (a *api) changeTopic(r *http.Request, wish TopicChange) (any, error) {
	if err := durable(a.broker.ChangeTopic(r.PathValue("topic"), wish.applyTo)); err != nil {
		return nil, err
	}
	return a.done(r, "changed"), nil
}

func (a *api) deleteTopic(r *http.Request) (any, error) {
	topic, err := a.broker.Topic(r.PathValue("topic"))
	if err != nil {
		return nil, err
	}
	if err := durable(a.broker.DeleteTopic(topic.Name)); err != nil {
		return nil, err
	}
	return a.done(r, "deleted"), nil
}

// published answers a change of a topic once clients can learn of it, so that a script may send next.
func (a *api) published(change Handler) Handler {
	return func(r *http.Request) (any, error) {
		done, err := change(r)
		if err != nil {
			return nil, err
		}
		if err := a.names.Publish(r.Context()); err != nil {
			return nil, fmt.Errorf("the change is made, and clients cannot see it yet: %w", err)
		}
		return done, nil
	}
}
