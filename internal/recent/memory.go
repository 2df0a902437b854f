// Package recent tells a retry from a new send, so that it is stored once.
//
// An equal message is a retry only while its first attempt is in doubt, since
// applications also send one again on purpose. The doubt begins when the attempt's
// connection closes, its leader changes, its call is cancelled or its answer is overdue.
// Kafka's batches carry sequence numbers instead, which batches.go follows.
package recent

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// retryWindow covers the Go client's four attempts of 3 s each. It is in milliseconds.
	retryWindow = 15_000
	// maxSends is more than a window's worth at 500,000 requests a second.
	maxSends = 8 << 20
)

// Memory has a leader's latest sends. It is safe for concurrent use.
type Memory struct {
	store   *store.Store
	current atomic.Pointer[Sends]
}

// NewMemory returns an empty one. A leader must call Expire once a second.
func NewMemory(s *store.Store) *Memory { return &Memory{store: s} }

// Of returns the sends that are known in the draft's epoch.
func (m *Memory) Of(d *store.Draft) (*Sends, error) {
	if !d.Leads() {
		return nil, store.ErrReadOnly
	}
	r := m.current.Load()
	if r == nil {
		return m.inherit(d)
	}
	for _, sender := range r.closed.take() {
		r.table.Orphan(sender)
	}
	return r, nil
}

// inherit reads the journal. All sends of an earlier leader are in doubt.
func (m *Memory) inherit(d *store.Draft) (*Sends, error) {
	now, err := d.JournalTime()
	if err != nil {
		return nil, err
	}
	from, to, count := now-retryWindow, now, 0
	if err := m.store.JournalledSends(from, to, func(sends store.Sends) { count += sends.Len() }); err != nil {
		return nil, err
	}
	r := &Sends{table: NewTable(maxSends, count), began: time.Now(), base: now}
	err = m.store.JournalledSends(from, to, func(sends store.Sends) {
		for i := range sends.Len() {
			fingerprint, position := sends.At(i)
			r.table.AddOrphan(fingerprint, position, sends.Time)
		}
	})
	if err != nil {
		return nil, err
	}
	m.current.Store(r)
	d.AtEpochEnd(func() { m.current.Store(nil) })
	return r, nil
}

func (m *Memory) change(do func(*store.Draft, *Sends) error) error {
	_, err := m.store.Change(func(d *store.Draft) error {
		r, err := m.Of(d)
		if err != nil {
			return err
		}
		return do(d, r)
	})
	return err
}

// Expire forgets the sends that are too old to be retried.
func (m *Memory) Expire() error {
	return m.change(func(d *store.Draft, r *Sends) error {
		r.table.Expire(r.now(), retryWindow)
		r.dropWaits(time.Now())
		return d.TrimJournal(r.span())
	})
}

// Abandon puts in doubt a send that was stored at a position, and whose client has stopped waiting.
func (m *Memory) Abandon(topic string, messages []message.Message, position int64) {
	if fingerprint, hasID := Fingerprint(topic, messages); hasID {
		// It fails only without the lead, and the next leader doubts all sends.
		_ = m.change(func(_ *store.Draft, r *Sends) error {
			r.table.Doubt(fingerprint, position)
			return nil
		})
	}
}

// Closed puts a connection's latest sends in doubt.
func (m *Memory) Closed(sender Sender) {
	if r := m.current.Load(); r != nil {
		r.closed.add(sender)
	}
}

// closedSenders lets a connection close without waiting for the draft.
type closedSenders struct {
	any  atomic.Bool
	mu   sync.Mutex
	list []Sender
}

func (c *closedSenders) add(sender Sender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, sender)
	c.any.Store(true)
}

func (c *closedSenders) take() (list []Sender) {
	if !c.any.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	list, c.list = c.list, nil
	c.any.Store(false)
	return list
}
