package client

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/wire"
)

// Queue is one of the ordered parts of a topic.
type Queue struct {
	Topic  string
	Broker string
	ID     int
}

func compareQueues(a, b Queue) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Broker, b.Broker), cmp.Compare(a.ID, b.ID))
}

func brokersOf(queues []Queue) []string { return slices.Sorted(maps.Keys(byBroker(queues))) }

func byBroker(queues []Queue) map[string][]Queue {
	grouped := map[string][]Queue{}
	for _, q := range queues {
		grouped[q.Broker] = append(grouped[q.Broker], q)
	}
	return grouped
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
