package browse

import (
	"math"
	"slices"

	"github.com/apogeemq/apogee/internal/store"
)

func firstFirst(a, b Place) int { return lastFirst(b, a) }

// Back is Forward in the other direction: from a place, which is included, back to a time.
func (all Queues) Back(out *store.Messages, from Place, since int64) (next *Place, err error) {
	var tails []Place
	for queue := all.First; queue < all.End; queue++ {
		tail, err := all.tail(queue, from)
		if err != nil {
			return nil, err
		}
		if tail.Time >= since {
			tails = append(tails, tail)
		}
	}
	slices.SortFunc(tails, firstFirst)
	for len(tails) > 0 {
		tail := tails[len(tails)-1]
		before, err := store.WithQueue(all.Store, all.Topic, tail.Queue, func(q store.Queue) (Place, error) { return all.placeBefore(q, tail.Queue, tail.Offset) })
		if err != nil {
			return nil, err
		}
		if err := all.readExactly(out, tail); err != nil {
			return nil, err
		}
		if tails = tails[:len(tails)-1]; before.Time >= since {
			at, _ := slices.BinarySearchFunc(tails, before, firstFirst)
			tails = slices.Insert(tails, at, before)
		}
		if len(tails) > 0 && (out.Full() || len(out.Data) >= out.MaxBytes) {
			return &tails[len(tails)-1], nil
		}
	}
	return nil, nil
}

// tail returns a queue's last message that is not after a place.
func (all Queues) tail(queue int32, from Place) (Place, error) {
	return store.WithQueue(all.Store, all.Topic, queue, func(q store.Queue) (_ Place, err error) {
		end, tooLate := q.Max, from.Time
		if queue <= from.Queue && tooLate < math.MaxInt64 {
			tooLate++
		}
		if tooLate < math.MaxInt64 {
			if end, err = all.Store.OffsetAt(q, tooLate); err != nil {
				return Place{}, err
			}
		}
		if queue == from.Queue && from.Offset < end {
			end = from.Offset + 1
		}
		return all.placeBefore(q, queue, end)
	})
}

// placeBefore gives what lies before a queue's start a time that has never been.
func (all Queues) placeBefore(q store.Queue, queue int32, offset int64) (Place, error) {
	if offset <= q.Min {
		return Place{Time: -1}, nil
	}
	return all.placeOf(q, queue, offset-1)
}

// readExactly adds the message at a place whatever its size, unless it has just expired.
func (all Queues) readExactly(out *store.Messages, at Place) error {
	defer func(count, bytes int) { out.MaxCount, out.MaxBytes = count, bytes }(out.MaxCount, out.MaxBytes)
	out.MaxCount, out.MaxBytes = out.Count+1, math.MaxInt
	_, err := store.WithQueue(all.Store, all.Topic, at.Queue, func(q store.Queue) (int64, error) {
		if at.Offset < q.Min {
			return 0, nil
		}
		return all.Store.Read(out, q, at.Offset, nil)
	})
	return err
}
