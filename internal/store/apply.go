package store

import (
	"context"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/log"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
)

// applier is what apply carries from entry to entry.
type applier struct {
	marks         marks
	position      int64 // Of the next record.
	time, trusted int64
	holdings      Holdings
	builder       *index.Builder // Of the active segment.
	steps         int            // Entries and row changes in the active segment.
	// expiryFrom is where the last look for idle producers ended.
	expiryFrom state.Key

	batch *state.Batch // The current entry's changes to the state, if any.
	woken []*Watch
	holds []Held
}

// Replay implements replica.Machine.
func (s *Store) Replay() (first, last uint64) {
	return s.applying.marks.ActiveFirstIndex, s.applying.marks.Applied
}

// Apply implements replica.Machine. It decides nothing, so every replica and
// every replay comes to the same state.
func (s *Store) Apply(e log.Entry) error {
	if err := context.Cause(s.failed); err != nil {
		return err
	}
	entry, err := parseEntry(e.Payload())
	if err != nil {
		return err
	}
	if err := s.prepare(e, &entry); err != nil {
		return err
	}
	if err := s.change(e, &entry); err != nil {
		return err
	}

	a := &s.applying
	s.draft.applied(s.usage(), len(e.Payload()) > 0)
	// Last, because the scheduler runs the goroutine that was woken last first.
	for _, w := range a.woken {
		w.wake()
	}
	clear(a.woken)
	a.woken = a.woken[:0]
	return nil
}

// prepare does the slow work that an entry needs, while readers go on.
func (s *Store) prepare(e log.Entry, entry *entry) error {
	if e.At.Segment != s.active.Number {
		if err := s.seal(e.Index, entry.position); err != nil {
			return err
		}
	}
	if !entry.trims {
		return nil
	}
	return entry.each(func(r *record) error {
		if r.kind != kindTrim {
			return nil
		}
		return s.Rescue(r.keep)
	})
}

// change commits to the state without the readers' lock, since Pebble may stall.
func (s *Store) change(e log.Entry, entry *entry) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	err := s.applying.builder.Change(func() error { return s.applyLocked(e, entry) })
	s.mu.Unlock()
	if err != nil || s.applying.batch == nil {
		return err
	}
	if err := s.commitState(e.Index); err != nil {
		return err
	}
	s.noteArrivals()
	return nil
}

func (s *Store) applyLocked(e log.Entry, entry *entry) error {
	a := &s.applying
	a.steps++
	s.active.Size = e.At.Offset + int64(len(e.Data))
	if len(e.Payload()) == 0 {
		return nil
	}
	a.time, a.trusted, a.position = entry.time, entry.trusted, entry.position+int64(len(entry.records))

	return entry.each(func(r *record) error {
		if r.hasMessages() {
			addToIndex(a.builder, &s.active, e.At, r)
			s.extendQueue(r.extent())
			if r.kind == kindBatch {
				s.noteSequence(r)
			}
			return nil
		}
		a.steps++
		if e.Index <= a.marks.Applied {
			return nil
		}
		return s.changeState(r)
	})
}

func addToIndex(builder *index.Builder, segment *Segment, entry log.Location, r *record) {
	offset := uint32(entry.Offset) + entryHeaderSize + uint32(r.at)
	if r.kind == kindBatch {
		builder.AddBatch(r.topic, &r.batch, offset, uint32(r.batch.Position()-segment.FirstPosition))
	} else {
		builder.Add(r.topic, r.message, offset, uint32(r.message.Position()-segment.FirstPosition))
	}
}

// Arrived counts the messages that have been applied since the store was opened.
func (s *Store) Arrived() int64 { return s.arrived.Load() }

func (s *Store) extendQueue(by extent) {
	s.active.LastTime = by.storeTime
	if s.active.FirstTime == 0 || s.active.FirstTime > s.active.LastTime {
		s.active.FirstTime = s.active.LastTime
	}
	s.arrived.Add(by.end - by.first)
	// In a replay, the state may already know that the topic is deleted.
	if q := s.queue(by.queue); q != nil && by.first != message.NotQueued {
		q.max = by.end
		s.wakeAll(&q.watchers)
		s.wakeAll(&q.topic.watchers)
	}
}

func (s *Store) changeState(r *record) error {
	switch batch := s.stateBatch(); r.kind {
	case kindPut:
		batch.Put(r.key, r.value)
	case kindDelete:
		batch.Delete(r.key)
	case kindDeletePrefix:
		batch.DeletePrefix(r.key)
		return nil
	default:
		return s.trim(r.keep)
	}
	return s.mirror(r)
}

// mirror follows the rows that have a counterpart in memory or in derived rows.
func (s *Store) mirror(r *record) error {
	switch deleted := r.kind == kindDelete; r.key[0] {
	case byte(topics):
		if deleted {
			s.deleteTopic(r.key.FirstText())
			return nil
		}
		t, err := topics.decode(r.value)
		if err == nil {
			s.putTopic(t)
		}
		return err
	case heldKey[0]:
		if deleted {
			return s.forgetRescued(int64(r.key.NumberAt(len(heldKey))))
		}
		s.applying.holds = append(s.applying.holds, decodeHeld(r.value))
	case holdingsKey[0]:
		return s.applying.holdings.decode(r.value)
	case byte(Accounts):
		return s.mirrorAccount(r)
	case byte(Groups):
		if deleted {
			delete(s.groups, r.key.FirstText())
			return nil
		}
		g, err := Groups.decode(r.value)
		if err == nil {
			s.groups[g.Name] = g
		}
		return err
	}
	return nil
}

func (s *Store) stateBatch() *state.Batch {
	if s.applying.batch == nil {
		s.applying.batch = s.state.NewBatch()
	}
	return s.applying.batch
}

// commitState ends the batch that brings the state up to the given entry.
func (s *Store) commitState(applied uint64) error {
	a, batch := &s.applying, s.stateBatch()
	a.marks.Applied, a.batch = applied, nil
	batch.Put(marksKey, pack(a.marks))
	return batch.Commit()
}
