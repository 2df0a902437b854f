package store

import "time"

// The wall clock may be wrong. Store times follow it ahead at once, as a machine
// that wakes from sleep must not date new messages back. Deletion follows the
// trusted time, which moves at a limited speed and so leaves time to put a clock right.
const (
	// trustStep is how far the trusted time moves in one second.
	trustStep = int64(time.Minute / time.Millisecond)
	// trustGap is the difference that needs no explaining.
	trustGap = int64(time.Hour / time.Millisecond)
)

// times are a draft's, in Unix milliseconds.
type times struct {
	now         int64
	lastStamped int64 // The store time of the newest message, or later.
}

// Now returns the store time. It goes back only when Tick finds a jump undone.
func (d *Draft) Now() int64 { return d.now }

// Watershed returns a time that is later than the store time of every message so
// far, and not later than that of any to come.
func (d *Draft) Watershed() int64 {
	d.now = max(d.now, d.lastStamped+1)
	return d.now
}

// Trusted returns the time by which things may be deleted. It never goes back.
func (s *Store) Trusted() time.Time { return time.UnixMilli(s.trusted.Load()) }

// Tick must be called once a second.
func (d *Draft) Tick() {
	s := d.store
	wall := s.config.Clock().UnixMilli()
	if trusted := s.trust(s.trusted.Load(), trustStep); d.now > trusted+trustGap && wall <= trusted {
		// Left ahead, no later message would expire or be found by its time.
		s.config.Log.Warn("the clock was ahead and has been put back; store times follow it", "was", time.UnixMilli(d.now), "now", time.UnixMilli(trusted))
		d.times = times{trusted, trusted}
		d.batch().needed = true
	}
}

// trust moves the trusted time from where it was toward the wall clock.
func (s *Store) trust(was, atMost int64) int64 {
	trusted := s.config.Clock().UnixMilli()
	if was != 0 && !s.config.ExactClock {
		trusted = min(trusted, was+atMost)
	}
	trusted = max(trusted, was)
	s.trusted.Store(trusted)
	return trusted
}

// LastTime returns the store time of the newest entry that is applied.
func (s *Store) LastTime() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.applying.time
}
