package store

import (
	"errors"
	"math"
	"slices"
	"sync"
	"time"
)

// fullBatch is the size at which an entry takes no more changes. Writers then
// wait for the disk, which is how overload reaches the senders.
const fullBatch = 4 << 20

// ErrReadOnly says that the store takes no changes now, and that none was made.
var ErrReadOnly = errors.New("the broker is starting, stopping or not the leader")

// Draft is the store as it will be once all that is proposed is applied. It lives
// as long as this replica leads, and is used only inside Store.Change.
type Draft struct {
	store *Store
	wake  chan struct{}

	mu      sync.Mutex
	room    sync.Cond
	leading bool
	epoch   uint64
	// forgets drop what callers keep in memory for this epoch.
	forgets []func()
	// rivals says that another replica may have taken the lead unnoticed.
	rivals     bool
	standingIn bool

	open     *batch   // Takes changes; nil until there is one.
	proposed []*batch // In log order.
	spares   spares

	times
	position  int64  // Of the open batch.
	segment   usage  // As of the last applied entry.
	abandoned uint64 // A damaged segment, which can be mended only once it is closed.

	topics map[string]*DraftTopic
	queues int
	overlay

	holdings, savedHoldings Holdings
	journal                 sendJournal
	sequences               map[producerKey]*Sequence // Those that are proposed, or were in the active segment.
}

// batch is an entry in the making.
type batch struct {
	Commit
	entry
	data          []byte
	keys          []string // Of the rows that it changes.
	declinedBelow int
	needed        bool // Even without records.
	hasMessages   bool
	began         time.Time
}

func (d *Draft) init(s *Store) {
	d.store, d.wake, d.room.L = s, make(chan struct{}, 1), &d.mu
}

// Change runs decide with the draft to itself, and returns the Commit of all
// that decide saw or did. What it did stays if it fails, so it must check first.
//
// Even if decide did nothing, the Commit proves that this replica still led.
func (s *Store) Change(decide func(*Draft) error) (*Commit, error) {
	d := &s.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.open != nil && len(d.open.data) >= fullBatch {
		d.open.hurry()
		d.room.Wait()
	}
	d.now = max(d.now, s.config.Clock().UnixMilli())
	if !d.leading {
		return nil, d.improvise(decide)
	}
	if err := decide(d); err != nil {
		return nil, err
	}
	if d.rivals {
		d.batch()
	}
	switch {
	case d.open != nil:
		if len(d.open.data) >= d.open.declinedBelow {
			d.open.signalled.Store(false) // The replica would take it now.
			d.open.declinedBelow = math.MaxInt
		}
		return &d.open.Commit, nil
	case len(d.proposed) > 0:
		return &d.proposed[len(d.proposed)-1].Commit, nil
	}
	return nil, nil
}

// OpenCommit returns the Commit of the message that the draft has just taken.
func (d *Draft) OpenCommit() *Commit { return &d.open.Commit }

// CloseOldSegment starts a new segment if the active one is due, though no
// message has come to do it.
func (d *Draft) CloseOldSegment() {
	if d.segmentIsDue() {
		d.batch().needed = true
	}
}

// Trim deletes the closed segments before the given one.
func (d *Draft) Trim(keep uint64) {
	b, start := d.beginRecord(kindTrim, 0)
	b.data, b.trims = le.AppendUint64(b.data, keep), true
	endRecord(b.data[start:])
}

func (d *Draft) abandonSegment(number uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.abandoned = number
}

func (d *Draft) segmentIsDue() bool {
	due := d.segment.number == d.abandoned || d.segment.isDue(d.now, &d.store.config)
	return due && !slices.ContainsFunc(d.proposed, func(b *batch) bool { return b.startsSegment })
}

func (d *Draft) batch() *batch {
	if d.open == nil {
		d.open = &batch{
			Commit: Commit{wake: d.wake},
			entry:  entry{position: d.position},
			began:  time.Now(),
			data:   append(d.spares.take(), make([]byte, entryHeaderSize)...),
		}
	}
	return d.open
}

func (d *Draft) beginRecord(kind recordKind, argument uint32) (b *batch, start int) {
	b = d.batch()
	start = len(b.data)
	b.data = beginRecord(b.data, kind, argument)
	return b, start
}
