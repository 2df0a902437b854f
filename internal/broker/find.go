package broker

import (
	"github.com/apogeemq/apogee/internal/store"
)

// Bounds returns a queue's first offset that is kept, and the next to be written.
// Both are 0 for a queue that does not exist.
func (b *Broker) Bounds(topic string, queue int32) (first, end int64) {
	q := b.store.Queue(topic, queue)
	return q.Min, q.Max
}

// OffsetAt returns the offset of a queue's first message stored at or after a
// time, or the queue's end.
func (b *Broker) OffsetAt(topic string, queue int32, time int64) (int64, error) {
	return withQueue(b, topic, queue, func(q store.Queue) (int64, error) { return b.store.OffsetAt(q, time) })
}

// EarliestTime returns the store time of a queue's oldest message, or -1.
func (b *Broker) EarliestTime(topic string, queue int32) (int64, error) {
	return withQueue(b, topic, queue, func(q store.Queue) (int64, error) {
		if q.Min == q.Max {
			return -1, nil
		}
		return b.store.StoreTime(q, q.Min)
	})
}

// FindAt adds the message at a position to out, if there is one.
func (b *Broker) FindAt(out *Messages, position int64) error { return b.store.FindAt(out, position) }

// KeySearch asks for the messages with a key, stored from one time to another.
type KeySearch = store.KeySearch

// FindByKey adds a topic's matching messages to out, newest first.
func (b *Broker) FindByKey(out *Messages, topic string, search KeySearch) error {
	if search.Topic = b.store.Topic(topic); search.Topic == nil {
		return checkTopicName(topic)
	}
	return b.store.FindByKey(out, search)
}
