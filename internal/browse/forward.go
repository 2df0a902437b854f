package browse

import (
	"slices"

	"github.com/apogeemq/apogee/internal/store"
)

// Forward adds messages to out, oldest first, from a place up to but not including a time. floors
// has, by queue, the first offset that counts. It returns where to go on, or nil at the end.
func (all Queues) Forward(out *store.Messages, from Place, before int64, floors []int64) (next *Place, err error) {
	var heads []Place
	for queue := all.First; queue < all.End; queue++ {
		head, err := all.head(queue, from, floors)
		if err != nil {
			return nil, err
		}
		if head.Time < before {
			heads = append(heads, head)
		}
	}
	slices.SortFunc(heads, lastFirst)
	for len(heads) > 0 {
		head := heads[len(heads)-1]
		if out.Full() {
			return &head, nil
		}
		after, err := all.readOne(out, head)
		if err != nil {
			return nil, err
		}
		if heads = heads[:len(heads)-1]; after.Time < before {
			at, _ := slices.BinarySearchFunc(heads, after, lastFirst)
			heads = slices.Insert(heads, at, after)
		}
	}
	return nil, nil
}

// head returns a queue's first message that is not before a place.
func (all Queues) head(queue int32, from Place, floors []int64) (Place, error) {
	time, floor := from.Time, int64(0)
	if queue < from.Queue {
		time++
	} else if queue == from.Queue {
		floor = from.Offset
	}
	if int(queue) < len(floors) {
		floor = max(floor, floors[queue])
	}
	return store.WithQueue(all.Store, all.Topic, queue, func(q store.Queue) (Place, error) {
		offset, err := all.Store.OffsetAt(q, time)
		if err != nil {
			return Place{}, err
		}
		return all.placeOf(q, queue, max(offset, floor))
	})
}

// readOne adds the message at a place, if out has room, and returns the queue's next place.
func (all Queues) readOne(out *store.Messages, at Place) (Place, error) {
	defer func(limit int) { out.MaxCount = limit }(out.MaxCount)
	out.MaxCount = out.Count + 1
	return store.WithQueue(all.Store, all.Topic, at.Queue, func(q store.Queue) (Place, error) {
		// Retention may overtake the second step, and the message must not be added again.
		if at.Offset = max(at.Offset, q.Min); at.Offset < q.Max && !out.Full() {
			var err error
			if at.Offset, err = all.Store.Read(out, q, at.Offset, nil); err != nil {
				return at, err
			}
		}
		return all.placeOf(q, at.Queue, at.Offset)
	})
}
