package store

import (
	"errors"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
)

// scanUnread visits a queue's HoldUnread holds from one offset up to another.
func (s *Store) scanUnread(q *queue, from, end int64, visit func(Held) bool) error {
	known := q.noneHeldBefore.Load()
	if max(from, known) >= end {
		return nil
	}
	first := end
	err := s.state.ScanRange(keptRow(q.id, max(from, known)), keptRow(q.id, end), func(_ state.Key, value []byte) bool {
		h := decodeHeld(value)
		first = min(first, h.offset)
		return visit(h)
	})
	// Otherwise each scan would pass over the deleted rows of all that went before.
	if err == nil && from <= known {
		q.noneHeldBefore.CompareAndSwap(known, first)
	}
	return err
}

// Unread visits the applied holds of a queue before an offset, oldest first, unless they have ended.
func (d *Draft) Unread(t *DraftTopic, number int32, end int64, visit func(Held) (more bool)) error {
	q := d.store.Queue(t.Name, number)
	if q.queue == nil || q.queue.id != index.QueueOf(t.ID, number) {
		return nil
	}
	return d.store.scanUnread(q.queue, 0, min(end, q.Max), func(h Held) bool {
		row, changed := d.rows[string(keptRow(h.queue, h.offset))]
		return changed && row.value == nil || visit(h)
	})
}

// WithQueue calls read with a queue and the dead letters that only holds keep of it. It
// looks the queue up again if retention overtakes the read.
func WithQueue[T any](s *Store, topic string, queue int32, read func(Queue) (T, error)) (result T, err error) {
	const tries = 5
	for range tries {
		q := s.Queue(topic, queue)
		if naming.IsDeadLetterTopic(topic) {
			if q, err = s.withUnread(q); err != nil {
				break
			}
		}
		if result, err = read(q); !errors.Is(err, ErrExpired) {
			break
		}
	}
	return result, err
}

// withUnread extends a queue back over the messages that HoldUnread has kept past retention.
func (s *Store) withUnread(q Queue) (Queue, error) {
	if q.logMin == 0 {
		return q, nil
	}
	err := s.scanUnread(q.queue, 0, q.logMin, func(h Held) bool {
		q.Min = h.offset
		return false
	})
	return q, err
}

// eachUnread visits the messages from an offset on that lie before the log's part
// of a queue. There are gaps where messages were not held.
func (s *Store) eachUnread(q Queue, from int64, visit func(message.Stored) (more bool)) error {
	var readErr error
	err := s.scanUnread(q.queue, from, q.logMin, func(h Held) bool {
		var found Found
		found, readErr = s.fromState(h.Position)
		return readErr == nil && (found.Message == nil || visit(found.Message))
	})
	return errors.Join(err, readErr)
}
