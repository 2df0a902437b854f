package broker

import (
	"errors"
	"math"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// The store's types for listing what is held.
type (
	Cursor = store.Cursor
	Reason = store.Reason
)

// The reasons that can be listed.
const (
	Timers                 = store.HoldTimer
	OpenTransactions       = store.HoldTransaction
	UnresolvedTransactions = store.HoldUnresolved
)

// One page of a listing looks at no more than this.
const (
	maxListed      = 10_000
	maxListedBytes = 64 << 20
)

// HeldMessage is a message that is held back.
type HeldMessage struct {
	store.Held
	Message message.Stored
}

// ListHeld visits held messages in the order in which they fall due. It returns
// where to go on, or nil at the end.
func (b *Broker) ListHeld(reason Reason, from Cursor, visit func(HeldMessage) (more bool)) (next *Cursor, err error) {
	var holds []store.Held
	size := 0
	err = b.store.ScanDue(reason, from, math.MaxInt64, func(h store.Held) bool {
		if holds, size = append(holds, h), size+int(h.Size); len(holds) == maxListed || size >= maxListedBytes {
			next = new(h.Next())
		}
		return next == nil
	})
	if err != nil {
		return nil, err
	}
	for i, h := range holds {
		m, err := b.existingAt(h.Position)
		if err != nil {
			return nil, err
		}
		if m != nil && !visit(HeldMessage{h, m}) && i < len(holds)-1 {
			return new(h.Next()), nil
		}
	}
	return next, nil
}

// HeldAt is FindHeld by position.
func (b *Broker) HeldAt(position int64) ([]HeldMessage, error) {
	h, held, err := store.HeldAt(b.store, position)
	if !held || h.Reason == store.HoldUnread {
		return nil, err
	}
	m, err := b.existingAt(position)
	if m == nil {
		return nil, err
	}
	return []HeldMessage{{h, m}}, nil
}

// FindHeld returns a topic's messages with a unique id that are held back from their queues.
func (b *Broker) FindHeld(topic, uniqueID string) (found []HeldMessage, err error) {
	search := KeySearch{Topic: b.store.Topic(topic), Key: []byte(uniqueID), UniqueID: true, To: math.MaxInt64}
	if search.Topic == nil {
		return nil, naming.CheckTopic(topic)
	}
	var holds []store.Held
	var stateErr error
	search.Accept = func(m message.Stored) bool {
		h, held, err := store.HeldAt(b.store, m.Position())
		if stateErr = errors.Join(stateErr, err); !held || h.Reason == store.HoldUnread {
			return false
		}
		holds = append(holds, h)
		return true
	}
	out := Messages{MaxCount: maxResends, MaxBytes: math.MaxInt}
	err = b.store.FindByKey(&out, search)
	for m := range out.All {
		found = append(found, HeldMessage{holds[len(found)], m})
	}
	return found, errors.Join(err, stateErr)
}
