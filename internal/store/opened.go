package store

import (
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/apogeemq/apogee/internal/recordbatch"
)

const (
	maxOpenedBytes = 32 << 20
	// smallBatch is the size up to which opening a batch again costs less than keeping it.
	smallBatch = 4 << 10
	// largestSpare is the size beyond which a reader lets a batch's memory go.
	largestSpare = 2 << 20
)

// openedBatch is a stored batch, verified and inflated.
type openedBatch struct {
	recordbatch.Stored
	recordbatch.Opened
	place   place
	payload []byte
}

// place is where a record lies in the log.
type place struct {
	segment uint64
	offset  uint32
}

func (b *openedBatch) memory() int { return cap(b.payload) + b.Memory() }

// openedBatches keeps the batches that readers have left in the middle. A consumer takes
// 32 messages at a time, and would otherwise inflate a batch of thousands for each pull.
type openedBatches struct {
	mu      sync.Mutex
	batches *simplelru.LRU[place, *openedBatch]
	bytes   int
}

func (o *openedBatches) get(at place) (b *openedBatch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.batches != nil {
		b, _ = o.batches.Get(at)
	}
	return b
}

func (o *openedBatches) put(b *openedBatch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.batches == nil {
		o.batches, _ = simplelru.NewLRU(math.MaxInt, func(_ place, b *openedBatch) { o.bytes -= b.memory() }) // Only a size below 1 fails.
	}
	o.batches.Remove(b.place)
	for o.bytes > 0 && o.bytes+b.memory() > maxOpenedBytes {
		o.batches.RemoveOldest()
	}
	o.batches.Add(b.place, b)
	o.bytes += b.memory()
}

func (o *openedBatches) remove(b *openedBatch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batches.Remove(b.place)
}

// loadBatch reads the batch that seek found into payload.
func (r *reader) loadBatch(payload []byte, into *recordbatch.Stored) error {
	if err := r.fill(payload); err != nil {
		return err
	}
	if err := into.Parse(payload); err != nil {
		return r.damaged(err.Error())
	}
	return nil
}

// openBatch returns the batch that seek found, for leaveBatch. If its records are
// not needed, they may be missing.
func (r *reader) openBatch(needed func(*recordbatch.Stored) bool) (*openedBatch, error) {
	at := place{r.segment, r.offset}
	if b := r.store.opened.get(at); b != nil {
		return b, nil
	}
	if r.spare == nil {
		r.spare = new(openedBatch)
	}
	b := r.spare
	b.place, b.payload = at, slices.Grow(b.payload[:0], r.size())[:r.size()]
	if err := r.loadBatch(b.payload, &b.Stored); err != nil {
		return nil, err
	}
	if !needed(&b.Stored) {
		return b, nil
	}
	if err := r.store.decoder.Open(b.Batch, &b.Opened); err != nil {
		return nil, r.damaged(err.Error())
	}
	return b, nil
}

func always(*recordbatch.Stored) bool { return true }

// leaveBatch keeps an opened batch if its next record may soon be asked for.
func (r *reader) leaveBatch(b *openedBatch, finished bool) {
	switch {
	case b != r.spare:
		if finished {
			r.store.opened.remove(b)
		}
	case !finished && b.Count() > 1 && (len(b.payload) > smallBatch || b.Codec() != recordbatch.Uncompressed):
		r.store.opened.put(b)
		r.spare = nil
	case b.memory() > largestSpare:
		r.spare = nil
	}
}
