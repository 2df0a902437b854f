package recent

import (
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

// Sends holds for one epoch. The draft's lock guards it.
type Sends struct {
	table *Table
	// The window is measured in milliseconds from began, when the journal's time was base.
	began time.Time
	base  int64
	// waits are the runs of sends that are unanswered or were overdue, in order.
	waits  []*wait
	closed closedSenders
}

// Try is a send that may be a retry.
type Try struct {
	Fingerprint uint64
	From        Sender
	// Born is as in Attempt.
	Born uint16
}

func (r *Sends) now() int64 { return r.base + time.Since(r.began).Milliseconds() }

// span covers what the table may hold, which is forgotten a little late. It reaches
// ahead, since a new leader's clock goes on from the last send, and a rollback may be later.
func (r *Sends) span() (from, to int64) {
	const lateness = 2000
	return r.now() - retryWindow - lateness, r.now() + retryWindow + lateness
}

// Note remembers a send that the draft has just taken. Only a new wait reads the clock.
func (r *Sends) Note(d *store.Draft, try Try, position int64) {
	var w *wait
	if len(r.waits) > 0 {
		w = r.waits[len(r.waits)-1]
	}
	if commit, grain := d.OpenCommit(), d.Now()/waitGrain; w == nil || w.commit != commit || w.grain != grain {
		w = r.beginWait(commit, grain, position)
	}
	w.last = position
	r.table.Add(try.Fingerprint, try.From, Attempt{Position: position, Born: try.Born}, w.time)
	d.NoteSend(try.Fingerprint, position, w.time)
}

// Suspect returns the attempt in doubt of which a send may be the retry, or nil. That is
// examined itself, unless another attempt has taken its place since.
func (r *Sends) Suspect(try Try, examined *Suspect) *Suspect {
	earlier, found := r.table.Find(try.Fingerprint)
	switch {
	case !found:
		return nil
	case examined != nil && examined.attempt == earlier:
		return examined
	}
	w, later := r.waitOf(earlier.Position), time.Duration(int16(try.Born-earlier.Born))*time.Millisecond
	if !earlier.Orphaned && !w.wasOverdue(later) {
		return nil
	}
	return &Suspect{attempt: earlier, Unanswered: w != nil && w.took.Load() == unanswered}
}

// Withdraw notes that the held message at a position is dropped, and so stands for no retry.
func (r *Sends) Withdraw(d *store.Draft, position int64) {
	if r.table.MayRemember(position) {
		d.NoteWithdrawn(position, r.now())
	}
}
