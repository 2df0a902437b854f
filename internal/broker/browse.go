package broker

import (
	"cmp"
	"math"
	"slices"

	"github.com/apogeemq/apogee/internal/store"
)

// Place is a point in the order of a topic's messages: by store time, then queue, then offset.
type Place struct {
	Time   int64
	Queue  int32
	Offset int64
}

// lastFirst sorts so that the next message is taken from the end of a slice.
func lastFirst(a, b Place) int {
	return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(b.Queue, a.Queue))
}

// Browse asks for a topic's messages from a place on, up to but not including a time.
type Browse struct {
	Topic string
	// Queue is negative for all.
	Queue  int32
	From   Place
	Before int64
	// floors has, by queue, the first offset that counts.
	floors []int64
}

// Browse adds messages to out, oldest first, and changes no group's place. It
// returns where to go on, or nil at the end.
func (b *Broker) Browse(out *Messages, browse Browse) (next *Place, err error) {
	heads, err := b.heads(&browse)
	if err != nil {
		return nil, err
	}
	for len(heads) > 0 {
		head := heads[len(heads)-1]
		if out.Full() {
			return &head, nil
		}
		after, err := b.readOne(out, browse.Topic, head)
		if err != nil {
			return nil, err
		}
		if heads = heads[:len(heads)-1]; after.Time < browse.Before {
			at, _ := slices.BinarySearchFunc(heads, after, lastFirst)
			heads = slices.Insert(heads, at, after)
		}
	}
	return nil, nil
}

// browsedQueues returns the range of one queue or, for a negative one, of all.
func (b *Broker) browsedQueues(name string, queue int32) (first, end int32, err error) {
	topic, err := b.Topic(name)
	if err != nil {
		return 0, 0, err
	}
	if queue < 0 {
		return 0, topic.Queues, nil
	}
	return queue, queue + 1, checkQueue(name, queue, topic.Queues)
}

// heads returns the first wanted message of each queue that has one.
func (b *Broker) heads(browse *Browse) (heads []Place, err error) {
	first, end, err := b.browsedQueues(browse.Topic, browse.Queue)
	if err != nil {
		return nil, err
	}
	for queue := first; queue < end; queue++ {
		head, err := store.WithQueue(b.store, browse.Topic, queue, func(q store.Queue) (Place, error) {
			time, floor := browse.From.Time, int64(0)
			if queue < browse.From.Queue {
				time++
			} else if queue == browse.From.Queue {
				floor = browse.From.Offset
			}
			if int(queue) < len(browse.floors) {
				floor = max(floor, browse.floors[queue])
			}
			offset, err := b.store.OffsetAt(q, time)
			if err != nil {
				return Place{}, err
			}
			return b.placeOf(q, queue, max(offset, floor))
		})
		if err != nil {
			return nil, err
		}
		if head.Time < browse.Before {
			heads = append(heads, head)
		}
	}
	slices.SortFunc(heads, lastFirst)
	return heads, nil
}

// placeOf gives a queue's end a time that never comes.
func (b *Broker) placeOf(q store.Queue, queue int32, offset int64) (place Place, err error) {
	if place = (Place{math.MaxInt64, queue, offset}); offset < q.Max {
		place.Time, err = b.store.StoreTime(q, offset)
	}
	return place, err
}

// readOne adds the message at a place, if out has room, and returns the queue's next place.
func (b *Broker) readOne(out *Messages, topic string, at Place) (Place, error) {
	defer func(limit int) { out.MaxCount = limit }(out.MaxCount)
	out.MaxCount = out.Count + 1
	return store.WithQueue(b.store, topic, at.Queue, func(q store.Queue) (Place, error) {
		// Retention may overtake the second step, and the message must not be added again.
		if at.Offset = max(at.Offset, q.Min); at.Offset < q.Max && !out.Full() {
			var err error
			if at.Offset, err = b.store.Read(out, q, at.Offset, nil); err != nil {
				return at, err
			}
		}
		return b.placeOf(q, at.Queue, at.Offset)
	})
}
