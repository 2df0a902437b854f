package store

import (
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/recordbatch"
)

// Here the records of a stored batch become messages, so nothing above the store
// knows that they share one record of the log.

// searchedPerRead is how many bytes of a batch cost a search as much as one message does.
const searchedPerRead = 16 << 10

var noTag = message.Hash(nil)

// expand is load for one record of a batch.
func (r *reader) expand(out *Messages, b *openedBatch, delta int, record *recordbatch.Record) message.Stored {
	if string(b.Topic) != r.topic {
		r.topic = string(b.Topic)
	}
	m, stamp := r.expander.Message(&b.Stored, delta, record)
	stamp.Topic = r.topic
	room := out.room(message.Size(&m, stamp.Topic))
	if room == nil {
		return nil
	}
	return message.Append(room[:0], &m, &stamp)
}

// checkPlace verifies that the batch that seek found is the one with an offset of a queue.
func (r *reader) checkPlace(b *recordbatch.Stored, q Queue, offset int64) error {
	if index.QueueOf(r.topicID(), b.Queue()) != q.queue.id || offset < b.BaseOffset() || offset >= b.End() {
		return r.damaged(misplaced)
	}
	return nil
}

// readBatch is Read within the batch that seek found.
func (r *reader) readBatch(out *Messages, q Queue, next, end int64, f filter.Filter, budget *int) (int64, error) {
	mayMatch := func(b *recordbatch.Stored) bool { return f == nil || b.Tagged() || f.MayMatch(noTag) }
	b, err := r.openBatch(mayMatch)
	if err == nil {
		err = r.checkPlace(&b.Stored, q, next)
	}
	if err != nil {
		return next, err
	}
	if end, *budget = min(end, b.End()), *budget-len(b.payload); !mayMatch(&b.Stored) {
		r.leaveBatch(b, true)
		return end, nil
	}
	for ; next < end && !out.Full(); next++ {
		delta := int(next - b.BaseOffset())
		record := b.Record(delta)
		if *budget -= record.Size(); f != nil && !f.MayMatch(message.Hash(record.Tag())) {
			continue
		}
		m := r.expand(out, b, delta, &record)
		if m == nil {
			break
		}
		if f == nil || f.Match(m.Properties()) {
			out.take(m)
		}
	}
	r.leaveBatch(b, next == b.End())
	return next, nil
}

// loadFromBatch returns one record of the batch that seek found, or nil if that has too few.
func (r *reader) loadFromBatch(delta int) (message.Stored, error) {
	b, err := r.openBatch(always)
	if err != nil {
		return nil, err
	}
	defer r.leaveBatch(b, false)
	if delta >= b.Count() {
		return nil, nil
	}
	record := b.Record(delta)
	return r.expand(&Messages{}, b, delta, &record), nil
}

// searchBatch is collect within the batch that seek found.
func (r *reader) searchBatch(out *Messages, search *KeySearch) error {
	wanted := func(b *recordbatch.Stored) bool {
		return !search.UniqueID && search.From <= b.StoreTime() && b.StoreTime() <= search.To
	}
	b, err := r.openBatch(wanted)
	if err != nil {
		return err
	}
	defer r.leaveBatch(b, true)
	searched := len(b.payload)
	for delta := b.Count() - 1; delta >= 0 && wanted(&b.Stored) && !search.isOver(out); delta-- {
		record := b.Record(delta)
		if searched += record.Size(); !r.expander.HasKey(&record, search.Key) {
			continue
		}
		if m := r.expand(out, b, delta, &record); m != nil && search.matches(m, r.topicID()) {
			out.take(m)
		}
	}
	search.reads += searched / searchedPerRead
	return nil
}
