// Package browse reads several queues of a topic as one, in the order of time, for
// people to look at. It moves no group and records no delivery.
package browse

import (
	"cmp"
	"math"

	"github.com/apogeemq/apogee/internal/store"
)

// Queues are those of a topic from First up to End.
type Queues struct {
	Store      *store.Store
	Topic      string
	First, End int32
}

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

// placeOf gives a queue's end a time that never comes.
func (all Queues) placeOf(q store.Queue, queue int32, offset int64) (place Place, err error) {
	if place = (Place{math.MaxInt64, queue, offset}); offset < q.Max {
		place.Time, err = all.Store.StoreTime(q, offset)
	}
	return place, err
}
