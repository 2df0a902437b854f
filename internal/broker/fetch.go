package broker

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/store"
)

// Fetch asks for a queue's messages from an offset on, as record batches.
type Fetch struct {
	Topic    string
	Queue    int32
	Offset   int64
	MaxBytes int
	// AtLeastOne lets the first batch in whatever its size.
	AtLeastOne bool

	// The rest is the outcome. TopicID is 0 for a topic that does not exist yet.
	TopicID  uint32
	Min, Max int64
	// Next is the offset after the last message, and Bytes the size of all.
	Next  int64
	Bytes int
	// Zstd says that a batch has the codec that old clients lack.
	Zstd bool
	// Wasted is how many bytes were inflated, only to find that they do not fit.
	Wasted int

	seen store.Queue
}

// Fetch appends whole batches to dst, of which the first may start before the offset. A
// topic that does not exist yet reads as empty. With ErrOutOfRange, Min and Max are set.
func (b *Broker) Fetch(f *Fetch, dst []byte) ([]byte, error) {
	out := store.Batches{Data: dst, Room: f.MaxBytes, AtLeastOne: f.AtLeastOne}
	f.Next = f.Offset
	_, err := store.WithQueue(b.store, f.Topic, f.Queue, func(store.Queue) (_ struct{}, err error) {
		f.seen, err = b.readableQueue(f.Topic, f.Queue) // Without the dead letters that only holds keep.
		if f.TopicID, f.Min, f.Max = 0, f.seen.Min, f.seen.Max; f.seen.Topic != nil {
			f.TopicID = f.seen.Topic.ID
		}
		switch {
		case err != nil:
		case f.Offset > f.Max && b.store.StandingIn(): // The offset may be good, and this copy behind.
		case f.Offset < f.Min || f.Offset > f.Max:
			err = fmt.Errorf("%w: queue %d of topic %s goes from %d to %d, so it lacks %d", ErrOutOfRange, f.Queue, f.Topic, f.Min, f.Max, f.Offset)
		case f.Offset < f.Max:
			if f.Next, err = b.store.ReadBatches(&out, f.seen, f.Offset); f.Next > f.Offset {
				err = nil // The next fetch starts at the trouble, and reports it.
			}
		}
		return struct{}{}, err
	})
	f.Bytes, f.Zstd, f.Wasted = len(out.Data)-len(dst), out.Zstd, out.Wasted
	return out.Data, err
}

// readableQueue returns the part of a queue that is in the log.
func (b *Broker) readableQueue(topic string, queue int32) (store.Queue, error) {
	q := b.store.Queue(topic, queue)
	return q, b.checkReadable(topic, queue, q.Topic)
}

// WatchFetches calls wake once, perhaps at once, when any queue is no longer as its
// fetch saw it. wake must not block. The caller must call stop, also after that.
func (b *Broker) WatchFetches(fetches []Fetch, wake func()) (stop func()) {
	var woken atomic.Bool
	once := func() {
		if !woken.Swap(true) {
			wake()
		}
	}
	watches := make([]*Watch, 0, len(fetches))
	for i := range fetches {
		w := b.store.Watch(fetches[i].seen, once)
		if w == nil {
			once()
			break
		}
		watches = append(watches, w)
	}
	return func() {
		for _, w := range watches {
			b.store.Unwatch(w)
		}
	}
}

// Bounds returns the first offset that a Fetch can ask for, and the one that the next message gets.
func (b *Broker) Bounds(topic string, queue int32) (first, end int64, err error) {
	q, err := b.readableQueue(topic, queue)
	return q.Min, q.Max, err
}

// LargestTimestamp asks OffsetByTimestamp for the message with the largest.
const LargestTimestamp = math.MinInt64

// OffsetByTimestamp returns the offset and timestamp of a queue's first message whose
// producer dated it at or after a time. Both are -1 if there is none.
func (b *Broker) OffsetByTimestamp(topic string, queue int32, from int64) (offset, timestamp int64, err error) {
	found, err := store.WithQueue(b.store, topic, queue, func(q store.Queue) (store.Timed, error) {
		if err := b.checkReadable(topic, queue, q.Topic); err != nil {
			return store.Untimed, err
		}
		if from == LargestTimestamp {
			return b.store.Newest(q)
		}
		return b.store.FirstFrom(q, from)
	})
	return found.Offset, found.Timestamp, err
}
