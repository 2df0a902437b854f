package broker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
)

// QueueLag is a group's place in a queue.
type QueueLag struct {
	Topic    string
	Queue    int32
	Min, Max int64
	// Offset is the next to read. Unless it is Committed, it is where the group would start.
	Offset    int64
	Committed bool
	// PerMessage says that the group receives message by message. Offset is then its
	// first unfinished one, and Standing tells of those after it.
	PerMessage bool
	pop.Standing
}

// Behind counts the messages that are kept and unread, whatever the group's filter.
func (l QueueLag) Behind() int64 {
	behind := max(l.Max-max(l.Offset, l.Min), 0)
	if l.PerMessage {
		return min(behind, max(l.Max-max(l.Next, l.Min), 0)+l.Unfinished)
	}
	return behind
}

// Place is the next offset that the group reads, of those that the queue has.
func (l QueueLag) Place() int64 { return min(max(l.Offset, l.Min), l.Max) }

// reading is what is stored about a group and one topic.
type reading struct {
	since     int64
	committed map[int32]int64
	standings map[int32]pop.Standing
}

// Lag returns a group's place in each queue of the topics that it has subscribed to
// or committed in, sorted. A queue that was taken away counts while it has unread messages.
func (b *Broker) Lag(group string) ([]QueueLag, error) {
	readings, err := b.readings(group)
	if err != nil {
		return nil, err
	}
	var lags []QueueLag
	for name, r := range readings {
		if lags, err = b.appendLag(lags, name, r); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(lags, func(a, b QueueLag) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Queue, b.Queue)) })
	return lags, nil
}

// LagIn is Lag for one topic, which the group need not have read yet.
func (b *Broker) LagIn(group, topic string) ([]QueueLag, error) {
	if err := naming.CheckAnyGroup(group); err != nil {
		return nil, err
	}
	readings, err := b.readings(group)
	if err != nil {
		return nil, err
	}
	return b.appendLag(nil, topic, readings[topic])
}

func (b *Broker) readings(group string) (map[string]reading, error) {
	readings := map[string]reading{}
	err := bookmark.EachSubscription(b.store, group, func(topic string, s store.Subscription) {
		if bookmark.Start(s.Start) == bookmark.StartFirst {
			s.Since = 0
		}
		readings[topic] = reading{since: s.Since}
	})
	if err != nil {
		return nil, err
	}
	err = bookmark.EachOffset(b.store, group, func(topic string, queue int32, offset int64) {
		r := readings[topic]
		if r.committed == nil {
			r.committed = map[int32]int64{}
			readings[topic] = r
		}
		r.committed[queue] = offset
	})
	return readings, cmp.Or(err, b.dispatcher.Standings(group, func(topic string, standings map[int32]pop.Standing) {
		r := readings[topic]
		r.standings = standings
		readings[topic] = r
	}))
}

func (b *Broker) appendLag(lags []QueueLag, name string, r reading) ([]QueueLag, error) {
	topic := b.store.Topic(name)
	if topic == nil {
		return lags, nil
	}
	for queue := range topic.Queues {
		lag, err := store.WithQueue(b.store, name, queue, func(q store.Queue) (lag QueueLag, err error) {
			lag = QueueLag{Topic: name, Queue: queue, Min: q.Min, Max: q.Max}
			lag.Standing, lag.PerMessage = r.standings[queue]
			if lag.Offset, lag.Committed = r.committed[queue]; !lag.Committed {
				lag.Offset, err = b.store.OffsetAt(q, r.since)
			}
			return lag, err
		})
		if err != nil {
			return nil, err
		}
		if queue < topic.ReadQueues || lag.Behind() > 0 {
			lags = append(lags, lag)
		}
	}
	return lags, nil
}

// StoredAt returns the store time of a queue's first message at or after an offset, or 0.
func (b *Broker) StoredAt(topic string, queue int32, offset int64) (int64, error) {
	return store.WithQueue(b.store, topic, queue, func(q store.Queue) (int64, error) {
		first := max(offset, q.Min)
		if first >= q.Max {
			return 0, nil
		}
		stored, err := b.store.StoreTime(q, first)
		if stored == math.MaxInt64 {
			return 0, err // Only a gap that retention has left lies before the end.
		}
		return stored, err
	})
}

// OldestBehind returns the store time and the age of the first message that a group
// has yet to finish in a queue. Both are 0 if there is none.
func (b *Broker) OldestBehind(lag QueueLag) (stored int64, age time.Duration, err error) {
	if lag.Behind() == 0 {
		return 0, 0, nil
	}
	if stored, err = b.StoredAt(lag.Topic, lag.Queue, lag.Offset); stored == 0 || err != nil {
		return 0, 0, err
	}
	return stored, time.Duration(max(b.Now()-stored, 0)) * time.Millisecond, nil
}
