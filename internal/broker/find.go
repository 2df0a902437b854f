package broker

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// MinOffset returns a queue's first offset that is kept. A queue that does not exist is empty.
func (b *Broker) MinOffset(topic string, queue int32) (int64, error) {
	return store.WithQueue(b.store, topic, queue, func(q store.Queue) (int64, error) { return q.Min, nil })
}

// MaxOffset returns the offset that a queue's next message gets.
func (b *Broker) MaxOffset(topic string, queue int32) int64 { return b.store.Queue(topic, queue).Max }

// OffsetAt returns the offset of a queue's first message stored at or after a
// time, or the queue's end.
func (b *Broker) OffsetAt(topic string, queue int32, time int64) (int64, error) {
	return store.WithQueue(b.store, topic, queue, func(q store.Queue) (int64, error) { return b.store.OffsetAt(q, time) })
}

// EarliestTime returns the store time of a queue's oldest message, or -1.
func (b *Broker) EarliestTime(topic string, queue int32) (int64, error) {
	return store.WithQueue(b.store, topic, queue, func(q store.Queue) (int64, error) {
		if q.Min == q.Max {
			return -1, nil
		}
		return b.store.StoreTime(q, q.Min)
	})
}

// FindAt returns the message at a position.
func (b *Broker) FindAt(position int64) (message.Stored, error) {
	m, err := b.existingAt(position)
	if err == nil && m == nil {
		err = fmt.Errorf("%w at position %d: it has expired, its topic is deleted, or the id is from another broker", ErrNoMessage, position)
	}
	return m, err
}

// existingAt returns nil for a message of a deleted topic.
func (b *Broker) existingAt(position int64) (message.Stored, error) {
	found, err := b.store.FindAt(position)
	if found.Message == nil {
		return nil, err
	}
	if topic := b.store.Topic(string(found.Message.Topic())); topic == nil || topic.ID != found.Topic {
		return nil, nil
	}
	return found.Message, nil
}

// KeySearch asks for the messages with a key, stored from one time to another.
type KeySearch = store.KeySearch

// FindByKey adds a topic's matching messages to out, newest first: those in its
// queues, and timed ones that are still to come. The search need not have an Accept.
func (b *Broker) FindByKey(out *Messages, topic string, search KeySearch) error {
	if search.Topic = b.store.Topic(topic); search.Topic == nil {
		return naming.CheckTopic(topic)
	}
	var stateErr error
	accept := search.Accept
	search.Accept = func(m message.Stored) bool {
		if accept != nil && !accept(m) {
			return false
		}
		if m.QueueOffset() != message.NotQueued {
			return true
		}
		h, held, err := store.HeldAt(b.store, m.Position())
		stateErr = errors.Join(stateErr, err)
		return held && h.Reason == store.HoldTimer
	}
	err := b.store.FindByKey(out, search)
	return errors.Join(err, stateErr)
}
