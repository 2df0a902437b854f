package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/state"
)

// What is known of idempotent producers is derived from their batches, like an index, so
// it is never ahead of the data or behind it and costs a batch no row. The active
// segment's part is in memory and comes back with a replay. A seal adds it to the state.
var sequencesKey = state.NewKey('P') // By queue and producer id: Sequence.

const (
	// rememberedBatches is as many as a producer may have in flight.
	rememberedBatches = 5
	// producerExpiry is how long an idle producer is remembered at least.
	producerExpiry = 24 * time.Hour
	// expiryScan is how many rows a seal looks at, besides two for each that it writes.
	expiryScan = 1024
	// sequenceSteps is the work that a producer's row is for a seal.
	sequenceSteps = 4
)

type producerKey struct {
	queue index.Queue
	id    int64
}

func keyOf(topic uint32, queue int32, p recordbatch.Producer) producerKey {
	return producerKey{index.QueueOf(topic, queue), p.ID}
}

func (k producerKey) row() state.Key {
	return sequencesKey.Number(uint64(k.queue)).Number(uint64(k.id))
}

// Sequenced is a batch of an idempotent producer.
type Sequenced struct {
	Sequence, Count  int32
	Offset, Position int64
}

// Sequence is one producer's last batches in one queue.
type Sequence struct {
	Saved int64 // The trusted time. It comes first, for expiry to read.
	Epoch int16
	Len   uint8
	Last  [rememberedBatches]Sequenced
}

// Batches returns them, oldest first.
func (q *Sequence) Batches() []Sequenced { return q.Last[:q.Len] }

// add ignores a batch that is known.
func (q *Sequence) add(epoch int16, b Sequenced) {
	switch {
	case q.Len > 0 && b.Offset <= q.Last[q.Len-1].Offset:
		return
	case epoch != q.Epoch:
		q.Epoch, q.Len = epoch, 0
	case q.Len == rememberedBatches:
		q.Len = uint8(copy(q.Last[:], q.Last[1:]))
	}
	q.Last[q.Len] = b
	q.Len++
}

// noteSequence applies a batch.
func (s *Store) noteSequence(r *record) {
	b, p := &r.batch, r.batch.Producer()
	if p.ID < 0 {
		return
	}
	key := keyOf(r.topic, b.Queue(), p)
	q := s.sequences[key]
	if q == nil {
		q = new(Sequence)
		s.sequences[key] = q
		s.applying.steps += sequenceSteps
	}
	q.add(p.Epoch, Sequenced{p.Sequence, int32(b.Count()), b.BaseOffset(), b.Position()})
}

// afterSaved returns a producer's row with the batches of the active segment added.
func (s *Store) afterSaved(key producerKey, active Sequence) (whole Sequence, err error) {
	if active.Len == rememberedBatches {
		return active, nil
	}
	row, err := s.state.Get(key.row())
	if row != nil {
		_, err = binary.Decode(row, le, &whole)
	}
	for _, b := range active.Batches() {
		whole.add(active.Epoch, b)
	}
	return whole, err
}

// saveSequences is a seal's part. It also deletes some rows of idle producers.
func (s *Store) saveSequences() error {
	a, batch, left := &s.applying, s.stateBatch(), expiryScan+2*len(s.sequences)
	from := a.expiryFrom
	a.expiryFrom = nil
	err := s.state.Scan(sequencesKey, from, func(key state.Key, row []byte) bool {
		if left--; left < 0 {
			a.expiryFrom = bytes.Clone(key)
		} else if a.trusted-int64(le.Uint64(row)) > producerExpiry.Milliseconds() {
			batch.Delete(key)
		}
		return left >= 0
	})
	for key, active := range s.sequences {
		if s.queue(key.queue) != nil {
			whole, bad := s.afterSaved(key, *active)
			whole.Saved, err = a.trusted, errors.Join(err, bad)
			batch.Put(key.row(), pack(&whole))
		}
	}
	return err
}

// Sequence returns what is known of a batch's producer in a queue, with all that is proposed.
func (d *Draft) Sequence(t *DraftTopic, queue int32, p recordbatch.Producer) (*Sequence, error) {
	key := keyOf(t.ID, queue, p)
	if q := d.sequences[key]; q != nil {
		return q, nil
	}
	// In this order, a seal in between shows its batches twice rather than never.
	var active Sequence
	d.store.mu.RLock()
	if q := d.store.sequences[key]; q != nil {
		active = *q
	}
	d.store.mu.RUnlock()
	whole, err := d.store.afterSaved(key, active)
	if err == nil {
		d.sequences[key] = &whole
	}
	return &whole, err
}

// forgetSequences drops those that are applied.
func (d *Draft) forgetSequences() {
	applied := d.position
	if len(d.proposed) > 0 {
		applied = d.proposed[0].position
	}
	maps.DeleteFunc(d.sequences, func(_ producerKey, q *Sequence) bool {
		return !slices.ContainsFunc(q.Batches(), func(b Sequenced) bool { return b.Position >= applied })
	})
}
