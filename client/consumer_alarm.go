package client

import (
	"sync"
	"time"
)

// alarm rings when one of a series of short jobs takes too long. Setting a timer for each
// took a tenth of a delivery, so its timer runs on, and looks when it fires.
type alarm struct {
	limit time.Duration
	ring  func()
	// epoch lets a job be timed by the monotonic clock alone, where time.Now reads two.
	epoch time.Time

	mu      sync.Mutex
	timer   *time.Timer // Nil unless it runs.
	began   time.Duration
	running bool
}

func newAlarm(limit time.Duration, ring func()) *alarm {
	return &alarm{limit: limit, ring: ring, epoch: time.Now()}
}

// begin starts the time of a job.
func (a *alarm) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.began, a.running = time.Since(a.epoch), true; a.timer == nil {
		a.timer = time.AfterFunc(a.limit, a.look)
	}
}

// end reports whether the job was in time. If not, ring has been called, or is about to be.
func (a *alarm) end() (inTime bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	inTime, a.running = a.running, false
	return inTime
}

func (a *alarm) look() {
	a.mu.Lock()
	if left := a.limit - (time.Since(a.epoch) - a.began); a.running && left > 0 {
		a.timer.Reset(left)
		a.mu.Unlock()
		return
	}
	late := a.running
	a.timer, a.running = nil, false
	a.mu.Unlock()
	if late {
		a.ring()
	}
}

// release lets go of the timer after the last job.
func (a *alarm) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
}
