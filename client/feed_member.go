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

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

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
