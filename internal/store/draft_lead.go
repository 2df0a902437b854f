package store

import "github.com/apogeemq/apogee/internal/replica"

// ErrLeadLost is in the error of a Commit whose replica has stopped leading.
var ErrLeadLost = replica.ErrNotLeader

// maxImprovised bounds the rows that a slave keeps in memory while it stands in.
const maxImprovised = 1 << 20

// Epoch changes whenever this replica takes the lead, or begins to stand in.
func (d *Draft) Epoch() uint64 { return d.epoch }

// AtEpochEnd calls forget once, with the draft's lock held, when this replica no longer
// leads or stands in. What a caller keeps in memory about its own changes holds only
// until then. forget must not block, nor use the store.
func (d *Draft) AtEpochEnd(forget func()) { d.forgets = append(d.forgets, forget) }

func (d *Draft) endEpoch() {
	for _, forget := range d.forgets {
		forget()
	}
	d.forgets = nil
}

// Leads tells a leader's draft from that of a slave that stands in, which logs nothing.
func (d *Draft) Leads() bool { return d.leading }

// Lead implements replica.Machine.
func (s *Store) Lead() {
	d := &s.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	d.leading = true
	d.begin()
}

// begin sets the draft to what is applied.
func (d *Draft) begin() {
	d.endEpoch()
	s := d.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	d.epoch++
	d.position, d.times = s.applying.position, times{s.applying.time, s.applying.time}
	s.trust(s.applying.trusted, trustGap)
	d.holdings, d.savedHoldings = s.applying.holdings, s.applying.holdings
	d.overlay, d.sequences = overlay{rows: map[string]proposedRow{}}, map[producerKey]*Sequence{}
	d.topics, d.queues = make(map[string]*DraftTopic, len(s.topics)), 0
	for name, t := range s.topics {
		ends := make([]int64, len(t.queues))
		for i, q := range t.queues {
			ends[i] = q.max
		}
		d.topics[name] = &DraftTopic{Topic: *t.Topic, ends: ends}
		d.queues += len(ends)
	}
}

// Rivals implements replica.Machine.
func (s *Store) Rivals(exist bool) {
	s.draft.mu.Lock()
	defer s.draft.mu.Unlock()
	s.draft.rivals = exist
}

// Yield implements replica.Machine.
func (s *Store) Yield() {
	d := &s.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.leading = false; d.open != nil {
		d.open.needed = true // Whoever has its Commit may be about to wait for it.
	}
}

// Follow implements replica.Machine.
func (s *Store) Follow(reason error) {
	d := &s.draft
	d.mu.Lock()
	abandoned := d.proposed
	if d.open != nil {
		abandoned = append(abandoned, d.open)
	}
	d.leading, d.open, d.proposed, d.sequences = false, nil, nil, nil
	d.endEpoch()
	d.room.Broadcast()
	d.mu.Unlock()
	for _, b := range abandoned {
		b.data = nil
		b.complete(reason)
	}
}

// StandIn implements replica.Machine.
func (s *Store) StandIn(on bool) {
	d := &s.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.standingIn, d.overlay = on, (overlay{}); on {
		d.begin()
	} else {
		d.endEpoch()
	}
}

// StandingIn reports whether this is a slave without its master, which may lack the newest messages.
func (s *Store) StandingIn() bool {
	s.draft.mu.Lock()
	defer s.draft.mu.Unlock()
	return s.draft.standingIn
}

// improvise is Change where nothing can be logged. Rows stay in the overlay, so
// that consumers can go on, and are forgotten when a leader is back.
func (d *Draft) improvise(decide func(*Draft) error) error {
	if !d.standingIn || len(d.rows) >= maxImprovised {
		return ErrReadOnly
	}
	err := decide(d)
	b := d.open
	if d.open = nil; b == nil {
		return err
	}
	if b.data = nil; b.hasMessages {
		d.forget(b)
		return ErrReadOnly
	}
	return err
}
