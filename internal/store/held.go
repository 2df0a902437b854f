package store

import (
	"bytes"
	"math"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/state"
)

// A held message is an ordinary record in the log, and two rows that say why it is
// held and until when. Whatever ends the hold deletes the rows in the same entry
// as it acts, so nothing happens twice.
var (
	heldKey = state.NewKey('h') // By position: Held.
	dueKey  = state.NewKey('d') // By reason, due time and position: the same.
	keptKey = state.NewKey('k') // By queue and offset: the same, for HoldUnread.
)

// Reason says why a message is held.
type Reason uint8

// The reasons. They are stored.
const (
	// HoldTimer is in no queue until it is due.
	HoldTimer Reason = iota
	// HoldTransaction is in no queue until it is committed. Its producer is asked when it is due.
	HoldTransaction
	// HoldUnresolved is a transaction about which nobody is asked any more.
	HoldUnresolved
	// HoldUnread is in its queue, and stays readable past retention until it is due.
	HoldUnread
	reasons
)

// Held is the hold on one message.
type Held struct {
	Position int64
	Due      int64
	Size     int32
	Topic    uint32
	Reason   Reason
	Checks   uint8 // How often a transaction's producer has been asked.

	queue  index.Queue
	offset int64
}

func (h *Held) encode() []byte {
	b := le.AppendUint64(le.AppendUint64(make([]byte, 0, 42), uint64(h.Position)), uint64(h.Due))
	b = append(le.AppendUint32(le.AppendUint32(b, uint32(h.Size)), h.Topic), byte(h.Reason), h.Checks)
	if h.Reason == HoldUnread {
		b = le.AppendUint64(le.AppendUint64(b, uint64(h.queue)), uint64(h.offset))
	}
	return b
}

func decodeHeld(b []byte) Held {
	h := Held{
		Position: int64(le.Uint64(b)), Due: int64(le.Uint64(b[8:])),
		Size: int32(le.Uint32(b[16:])), Topic: le.Uint32(b[20:]), Reason: Reason(b[24]), Checks: b[25],
	}
	if h.Reason == HoldUnread {
		h.queue, h.offset = index.Queue(le.Uint64(b[26:])), int64(le.Uint64(b[34:]))
	}
	return h
}

// Cursor is a place in the order in which holds fall due.
type Cursor struct{ Due, Position int64 }

func (h *Held) cursor() Cursor { return Cursor{h.Due, h.Position} }

func (c Cursor) before(other Cursor) bool {
	return c.Due < other.Due || c.Due == other.Due && c.Position < other.Position
}

// Next returns the cursor just after h.
func (h *Held) Next() Cursor { return Cursor{h.Due, h.Position + 1} }

func dueRow(reason Reason, at Cursor) state.Key {
	return state.Key{dueKey[0], byte(reason)}.Number(uint64(at.Due)).Number(uint64(at.Position))
}

func keptRow(q index.Queue, offset int64) state.Key {
	return keptKey.Number(uint64(q)).Number(uint64(offset))
}

func (h *Held) eachRow(visit func(state.Key)) {
	visit(heldKey.Number(uint64(h.Position)))
	visit(dueRow(h.Reason, h.cursor()))
	if h.Reason == HoldUnread {
		visit(keptRow(h.queue, h.offset))
	}
}

// HeldAt returns the hold on the message at a position.
func HeldAt(from Rows, position int64) (h Held, found bool, err error) {
	value, err := from.row(heldKey.Number(uint64(position)))
	if value == nil {
		return h, false, err
	}
	return decodeHeld(value), true, nil
}

// Hold stores a message for a queue and holds it. Only with HoldUnread does it
// enter the queue now. It returns the message's position.
func (d *Draft) Hold(t *DraftTopic, queue int32, m *message.Message, reason Reason, due int64) int64 {
	h := Held{Due: due, Reason: reason, Topic: t.ID, Size: int32(message.Size(m, t.Name))}
	if reason == HoldUnread {
		h.queue, h.offset = index.QueueOf(t.ID, queue), t.ends[queue]
		h.Position = d.Append(t, queue, m)
	} else {
		h.Position = d.appendMessage(t, queue, message.NotQueued, m)
	}
	d.putHeld(&h)
	d.holdings.add(h, 1)
	return h.Position
}

func (d *Draft) putHeld(h *Held) {
	value := h.encode()
	h.eachRow(func(key state.Key) { d.changeRow(kindPut, key, value) })
}

// Rehold gives a hold another reason, due time or count of checks.
func (d *Draft) Rehold(old, changed Held) {
	d.Delete(dueRow(old.Reason, old.cursor()))
	d.putHeld(&changed)
	d.holdings.add(old, -1)
	d.holdings.add(changed, 1)
}

// Release ends a hold, which must be the current one.
func (d *Draft) Release(h Held) {
	h.eachRow(d.Delete)
	d.holdings.add(h, -1)
}

// ScanHeld visits the holds from one position up to another.
func (s *Store) ScanHeld(from, end int64, visit func(Held) (more bool)) error {
	return s.state.ScanRange(heldKey.Number(uint64(from)), heldKey.Number(uint64(end)), func(_ state.Key, value []byte) bool {
		return visit(decodeHeld(value))
	})
}

// ScanDue visits the holds for a reason in the order in which they fall due, from
// a cursor up to and including a time.
func (s *Store) ScanDue(reason Reason, from Cursor, until int64, visit func(Held) (more bool)) error {
	if from.Due > until {
		return nil
	}
	return s.state.ScanRange(dueRow(reason, from), dueRow(reason, Cursor{until, math.MaxInt64}), func(_ state.Key, value []byte) bool {
		return visit(decodeHeld(value))
	})
}

// StillDue reports which of the holds from one ScanDue are unchanged. One more scan
// is many times cheaper than a lookup for each.
func (d *Draft) StillDue(holds []Held) (unchanged []bool, err error) {
	unchanged = make([]bool, len(holds))
	first, last, i := holds[0], holds[len(holds)-1], 0
	err = d.store.state.ScanRange(dueRow(first.Reason, first.cursor()), dueRow(last.Reason, last.Next()), func(key state.Key, value []byte) bool {
		h := decodeHeld(value)
		for holds[i].cursor().before(h.cursor()) {
			i++
		}
		// The overlay keeps a row for a moment after the state has it.
		if row, proposed := d.rows[string(key)]; (!proposed || bytes.Equal(row.value, value)) && h == holds[i] {
			unchanged[i] = true
		}
		return true
	})
	return unchanged, err
}
