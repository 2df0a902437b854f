package grpcapi

import (
	"maps"
	"slices"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

const anyQueue = -1

// placeOf chooses the broker group and queue, since the clients' own hashes disagree.
// A message group gets the queue that classic Java's SelectMessageQueueByHash gives it.
func (c *call) placeOf(messageGroup string) (owner string, queue int32, err error) {
	if messageGroup == "" {
		return c.Broker.Name(), anyQueue, nil
	}
	topic, err := c.Broker.Route(c.topic)
	if err != nil {
		return "", 0, err
	}
	if topic.Order.Layout != "" {
		if owner, queue, ok := placeInLayout(messageGroup, broker.ParseLayout(topic.Order.Layout)); ok {
			return owner, queue, nil
		}
	}
	if topic.WriteQueues == 0 {
		return c.Broker.Name(), anyQueue, nil // The broker says why it takes none.
	}
	return c.Broker.Name(), queueAmong(topic.WriteQueues, messageGroup), nil
}

// placeInLayout counts through the queues of all broker groups, in the order of their names.
func placeInLayout(messageGroup string, queuesByOwner map[string]int32) (owner string, queue int32, ok bool) {
	var total int32
	for _, queues := range queuesByOwner {
		total += queues
	}
	if total == 0 {
		return "", 0, false
	}
	queue = queueAmong(total, messageGroup)
	for _, owner = range slices.Sorted(maps.Keys(queuesByOwner)) {
		if queue < queuesByOwner[owner] {
			break
		}
		queue -= queuesByOwner[owner]
	}
	return owner, queue, true
}

func queueAmong(queues int32, messageGroup string) int32 {
	at := wire.JavaHash(messageGroup) % queues
	return max(at, -at)
}
