package store

import (
	"slices"
	"time"
)

// Wake implements replica.Machine.
func (s *Store) Wake() <-chan struct{} { return s.draft.wake }

// StartsSegment implements replica.Machine.
func (s *Store) StartsSegment(data []byte) bool {
	return len(data) >= entryHeaderSize && data[1]&flagStartsSegment != 0
}

// Proposal implements replica.Machine.
func (s *Store) Proposal(minSize int, all bool) []byte {
	d := &s.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	b := d.open
	if b == nil {
		if all {
			d.spares.rest()
		}
		return nil
	}
	if idle := len(b.data) == entryHeaderSize && !b.needed; len(b.data) < minSize || (!all || idle) && !b.wanted.Load() {
		b.declinedBelow = minSize
		return nil
	}
	d.saveHoldings()
	d.journal.save(d)
	b.startsSegment, b.time, b.trusted = d.segmentIsDue(), d.now, s.trusted.Load()
	b.putHeader(b.data)
	d.position += int64(len(b.data) - entryHeaderSize)
	d.open, d.proposed = nil, append(d.proposed, b)
	d.room.Broadcast()
	return b.data
}

// applied takes note of an applied entry, and completes it if it is the leader's own.
func (d *Draft) applied(segment usage, hasData bool) {
	d.mu.Lock()
	if segment.number != d.segment.number {
		d.forgetSequences()
	}
	d.segment = segment
	if !hasData || len(d.proposed) == 0 {
		d.mu.Unlock()
		return
	}
	b := d.proposed[0]
	d.proposed = slices.Delete(d.proposed, 0, 1)
	d.forget(b)
	d.spares.give(b.data)
	b.data = nil
	d.mu.Unlock()
	b.complete(nil)
	if b.hasMessages {
		d.store.config.Metrics.Committed(time.Since(b.began))
	}
}
