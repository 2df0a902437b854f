package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

// subscribe checks the group and the subscriptions.
func (f *feed) subscribe() error {
	if f.wireGroup = f.client.qualify(f.group); f.role == reading {
		f.wireGroup = f.group
	}
	switch {
	case f.group == "" || len(f.wireGroup) > naming.MaxGroupSize:
		return invalid("Group %.140q: it needs a name of 1 to %d characters, with its namespace", f.group, naming.MaxGroupSize)
	case len(f.subscriptions) == 0:
		return invalid("Subscriptions: name at least one topic")
	}
	if err := checkName("group", f.group); err != nil {
		return err
	}
	wanted := f.subscriptions
	if f.role == sharing && !f.polled {
		wanted = append(slices.Clip(wanted), Subscription{Topic: naming.RetryTopic(f.group)})
	}
	seen := map[string]bool{}
	for i, s := range wanted {
		compiled, err := f.client.compile(s)
		if err != nil {
			return err
		}
		if seen[s.Topic] {
			return invalid("Subscriptions: topic %s is there twice; join the filters into one", s.Topic)
		}
		seen[s.Topic], compiled.retries = true, i == len(f.subscriptions)
		f.topics = append(f.topics, compiled)
	}
	return nil
}

// join makes the feed known to the brokers of its topics. One that answers is enough.
func (f *feed) join(ctx context.Context) error {
	var queues []Queue
	for _, s := range f.topics[:len(f.subscriptions)] {
		found, err := f.queuesOf(ctx, s)
		if err != nil && (f.role == reading || !errors.Is(err, ErrNoTopic)) {
			return err
		}
		if err := f.checkSQL(ctx, s, found); err != nil {
			return err
		}
		queues = append(queues, found...)
	}
	for _, q := range queues {
		f.division.original[q] = true
	}
	m := f.describe()
	if err := f.client.join(m); err != nil {
		return err
	}
	if f.member = m; f.role == reading {
		return nil
	}
	var answered atomic.Bool
	err := eachAtOnce(brokersOf(queues), func(broker string) error {
		_, err := f.client.call(ctx, broker, f.client.heartbeatRequest())
		answered.CompareAndSwap(false, err == nil)
		return err
	})
	if answered.Load() {
		return nil
	}
	return err
}

// checkSQL finds out whether a broker filters by SQL. RocketMQ does only if told to.
func (f *feed) checkSQL(ctx context.Context, s *subscription, queues []Queue) error {
	if s.expression.Language != filter.SQL || len(queues) == 0 {
		return nil
	}
	body, err := json.Marshal(map[string]any{"clientId": f.client.id, "group": f.wireGroup, "subscriptionData": s.data()})
	if err != nil {
		return err
	}
	if _, err = f.client.call(ctx, queues[0].Broker, request{code: wire.CheckClientConfig, slaveOK: true, body: body}); isLasting(err) {
		return fmt.Errorf("the SQL filter on %s (RocketMQ needs enablePropertyFilter=true): %w", queues[0].Topic, err)
	}
	return nil
}

type consumerData struct {
	Group         string             `json:"groupName"`
	Type          string             `json:"consumeType"`
	Model         string             `json:"messageModel"`
	From          startKind          `json:"consumeFromWhere"`
	Subscriptions []subscriptionData `json:"subscriptionDataSet"`
	// HandsOver tells Apogee that it need not delay a change of the group for this member's sake.
	HandsOver bool `json:"handsOver"`
}

func (f *feed) describe() *member {
	data := consumerData{
		Group: f.wireGroup, Type: "CONSUME_PASSIVELY", Model: "CLUSTERING",
		From: cmp.Or(f.start.kind, "CONSUME_FROM_LAST_OFFSET"), HandsOver: true,
	}
	if f.polled {
		data.Type = "CONSUME_ACTIVELY"
	}
	if f.role == broadcasting {
		data.Model = "BROADCASTING"
	}
	m := &member{group: f.wireGroup, changed: func() { nap.Wake(f.redivide) }, reset: f.resetAsTold, close: func() error {
		ctx, cancel := context.WithTimeout(context.Background(), f.patience)
		defer cancel()
		return f.close(ctx)
	}}
	for _, s := range f.topics {
		m.topics, data.Subscriptions = append(m.topics, s.wireTopic), append(data.Subscriptions, s.data())
	}
	if f.role == reading {
		m.group = fmt.Sprintf("reader %p", f) // No broker hears of it, but the client has to tell its readers apart.
	} else {
		m.data = data
	}
	return m
}

func (f *feed) queuesOf(ctx context.Context, s *subscription) ([]Queue, error) {
	r, err := f.client.route(ctx, s.wireTopic)
	if err != nil {
		return nil, err
	}
	return slices.Clone(r.read), nil
}

type memberList struct {
	ids []string // Sorted.
	err error
}

// listMembers asks a broker who is in the group, and notes who has gone.
func (f *feed) listMembers(ctx context.Context, broker string) (list memberList) {
	if list = f.askMembers(ctx, broker); !slices.Contains(list.ids, f.client.id) && !isUnavailable(list.err) {
		if _, list.err = f.client.call(ctx, broker, f.client.heartbeatRequest()); list.err == nil {
			list = f.askMembers(ctx, broker)
		}
	}
	if list.err != nil {
		list.ids = nil
	}
	f.division.observe(time.Now(), list.ids, f.client.id)
	return list
}

func (f *feed) askMembers(ctx context.Context, broker string) memberList {
	reply, err := f.client.call(ctx, broker, request{code: wire.GetConsumerList, slaveOK: true, fields: func(e *wire.Encoder) {
		e.Text("consumerGroup", f.wireGroup)
	}})
	var body struct {
		IDs []string `json:"consumerIdList"`
	}
	if err == nil {
		err = json.Unmarshal(reply.Body, &body)
	}
	slices.Sort(body.IDs)
	return memberList{body.IDs, err}
}

// wireQueue is a queue in a request's or reply's body.
type wireQueue struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	ID     int    `json:"queueId"`
}

func (f *feed) wireQueue(q Queue) wireQueue {
	return wireQueue{f.client.qualify(q.Topic), q.Broker, q.ID}
}

func (f *feed) nameQueue(e *wire.Encoder, q Queue) {
	e.Text("consumerGroup", f.wireGroup)
	e.Text("topic", f.client.qualify(q.Topic))
	e.Int("queueId", int64(q.ID))
}
