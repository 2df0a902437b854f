package broker

import (
	"fmt"
	"math"
	"slices"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

func firstFirst(a, b Place) int { return lastFirst(b, a) }

// BrowseBack is Browse in the other direction: from a place, which is included, back to a time.
func (b *Broker) BrowseBack(out *Messages, topic string, queue int32, from Place, since int64) (next *Place, err error) {
	if naming.IsDeadLetterTopic(topic) {
		return nil, fmt.Errorf("%w: dead letters are listed oldest first only", ErrInvalid)
	}
	first, end, err := b.browsedQueues(topic, queue)
	if err != nil {
		return nil, err
	}
	var tails []Place
	for queue := first; queue < end; queue++ {
		tail, err := b.tail(topic, queue, from)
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
		before, err := store.WithQueue(b.store, topic, tail.Queue, func(q store.Queue) (Place, error) { return b.placeBefore(q, tail.Queue, tail.Offset) })
		if err != nil {
			return nil, err
		}
		if err := b.readExactly(out, topic, tail); err != nil {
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
func (b *Broker) tail(topic string, queue int32, from Place) (Place, error) {
	return store.WithQueue(b.store, topic, queue, func(q store.Queue) (_ Place, err error) {
		end, tooLate := q.Max, from.Time
		if queue <= from.Queue && tooLate < math.MaxInt64 {
			tooLate++
		}
		if tooLate < math.MaxInt64 {
			if end, err = b.store.OffsetAt(q, tooLate); err != nil {
				return Place{}, err
			}
		}
		if queue == from.Queue && from.Offset < end {
			end = from.Offset + 1
		}
		return b.placeBefore(q, queue, end)
	})
}

// placeBefore gives what lies before a queue's start a time that has never been.
func (b *Broker) placeBefore(q store.Queue, queue int32, offset int64) (Place, error) {
	if offset <= q.Min {
		return Place{Time: -1}, nil
	}
	return b.placeOf(q, queue, offset-1)
}

// readExactly adds the message at a place whatever its size, unless it has just expired.
func (b *Broker) readExactly(out *Messages, topic string, at Place) error {
	defer func(count, bytes int) { out.MaxCount, out.MaxBytes = count, bytes }(out.MaxCount, out.MaxBytes)
	out.MaxCount, out.MaxBytes = out.Count+1, math.MaxInt
	_, err := store.WithQueue(b.store, topic, at.Queue, func(q store.Queue) (int64, error) {
		if at.Offset < q.Min {
			return 0, nil
		}
		return b.store.Read(out, q, at.Offset, nil)
	})
	return err
}
