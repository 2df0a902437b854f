package store

import "github.com/apogeemq/apogee/internal/nap"

// DueSoon is how near a new hold's due time must be for Arrivals to signal.
const DueSoon = 2000

// arrivals lets one reader follow the holds for a reason with a cursor.
type arrivals struct {
	earliest Cursor
	any      bool
	soon     chan struct{}
}

// Arrivals moves a cursor back to the earliest hold that was applied since the
// last call, if that lies before it. The channel signals one that is due soon.
func (s *Store) Arrivals(reason Reason, cursor Cursor) (Cursor, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.arrivals[reason]
	if a.any && a.earliest.before(cursor) {
		cursor = a.earliest
	}
	a.any = false
	return cursor, a.soon
}

func (s *Store) noteArrivals() {
	if len(s.applying.holds) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.applying.holds {
		a, at := &s.arrivals[h.Reason], h.cursor()
		if !a.any || at.before(a.earliest) {
			a.any, a.earliest = true, at
		}
		if h.Due < s.applying.time+DueSoon {
			nap.Wake(a.soon)
		}
	}
	s.applying.holds = s.applying.holds[:0]
}
