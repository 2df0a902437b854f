package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/recent"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// retryWindow covers the Go client's four attempts of 3 s each. It is in milliseconds.
	retryWindow = 15_000
	// maxRecentSends is more than a window's worth at 500,000 requests a second.
	maxRecentSends = 8 << 20
	// overdue is the wait for an answer after which a client may have given up.
	overdue = 2 * time.Second
	// waitGrain is how many milliseconds of sends share one wait.
	waitGrain = 32
)

// repeats remembers recent sends, so that a retry is stored once.
type repeats struct{ current atomic.Pointer[recentSends] }

// recentSends holds for one epoch. The draft's lock guards it.
type recentSends struct {
	epoch uint64
	*recent.Table
	// The window is measured in milliseconds from began, when the journal's time was base.
	began time.Time
	base  int64
	// waits are the runs of sends that are unanswered or were overdue, in order.
	waits  []*wait
	closed closedSenders
}

// closedSenders lets a connection close without waiting for the draft.
type closedSenders struct {
	any  atomic.Bool
	mu   sync.Mutex
	list []recent.Sender
}

func (c *closedSenders) add(sender recent.Sender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, sender)
	c.any.Store(true)
}

func (c *closedSenders) take() (list []recent.Sender) {
	if !c.any.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	list, c.list = c.list, nil
	c.any.Store(false)
	return list
}

// wait is how long a run of sends in one entry has had to wait for its answers.
type wait struct {
	commit      *Commit
	grain       int64
	first, last int64 // Positions.
	began       time.Time
	time        int64        // The same, as the journal counts.
	took        atomic.Int64 // A duration, and unanswered until then.
}

const unanswered = -1

func (b *Broker) recentSends(d *store.Draft) (*recentSends, error) {
	if !d.Leads() {
		return nil, ErrUnavailable
	}
	if r := b.repeats.current.Load(); r != nil && r.epoch == d.Epoch() {
		for _, sender := range r.closed.take() {
			r.Orphan(sender)
		}
		return r, nil
	}
	// All sends of an earlier leader are in doubt.
	now, err := d.JournalTime()
	if err != nil {
		return nil, err
	}
	from, to, count := now-retryWindow, now, 0
	if err := b.store.JournalledSends(from, to, func(sends store.Sends) { count += sends.Len() }); err != nil {
		return nil, err
	}
	r := &recentSends{epoch: d.Epoch(), Table: recent.NewTable(maxRecentSends, count), began: time.Now(), base: now}
	err = b.store.JournalledSends(from, to, func(sends store.Sends) {
		for i := range sends.Len() {
			fingerprint, position := sends.At(i)
			r.AddOrphan(fingerprint, position, sends.Time)
		}
	})
	if err == nil {
		b.repeats.current.Store(r)
	}
	return r, err
}

func (r *recentSends) now() int64 { return r.base + time.Since(r.began).Milliseconds() }

// span covers what the table may hold, which is forgotten a little late. It reaches
// ahead, since a new leader's clock goes on from the last send, and a rollback may be later.
func (r *recentSends) span() (from, to int64) {
	const lateness = 2000
	return r.now() - retryWindow - lateness, r.now() + retryWindow + lateness
}

// note remembers a send that the draft has just taken. Only a new wait reads the clock.
func (r *recentSends) note(d *store.Draft, fingerprint uint64, from recent.Sender, a recent.Attempt) {
	var w *wait
	if len(r.waits) > 0 {
		w = r.waits[len(r.waits)-1]
	}
	if commit, grain := d.OpenCommit(), d.Now()/waitGrain; w == nil || w.commit != commit || w.grain != grain {
		w = r.beginWait(commit, grain, a.Position)
	}
	w.last = a.Position
	r.Add(fingerprint, from, a, w.time)
	d.NoteSend(fingerprint, a.Position, w.time)
}

func (r *recentSends) beginWait(commit *Commit, grain, position int64) *wait {
	w := &wait{commit: commit, grain: grain, first: position, began: time.Now()}
	w.time = r.base + w.began.Sub(r.began).Milliseconds()
	w.took.Store(unanswered)
	commit.Observe(func(error) { w.took.Store(int64(time.Since(w.began))) })
	r.dropWaits(w.began)
	r.waits = append(r.waits, w)
	r.Settle(r.waits[0].first)
	return w
}

func (r *recentSends) dropWaits(now time.Time) {
	r.waits = slices.DeleteFunc(r.waits, func(w *wait) bool {
		took := time.Duration(w.took.Load())
		return took != unanswered && (took < overdue || now.Sub(w.began) > retryWindow*time.Millisecond)
	})
}

// waitOf returns nil for a send that was answered in good time.
func (r *recentSends) waitOf(position int64) *wait {
	for _, w := range r.waits {
		if w.first <= position && position <= w.last {
			return w
		}
	}
	return nil
}

// wasOverdue reports whether a send's client had waited too long for the answer
// when it made an equal one, so much later by its own clock. That clock also counts
// the time that both spent in buffers, and it tells a retry that crossed a late
// answer from a message that was sent again because of that answer.
func (w *wait) wasOverdue(later time.Duration) bool {
	if w == nil {
		return false
	}
	if took := time.Duration(w.took.Load()); took != unanswered {
		return overdue <= later && later < took
	}
	// The first attempt may also have been overtaken by its retry.
	return later.Abs() >= overdue || time.Since(w.began) >= overdue
}

// forgetRepeats lets go of all that serves to tell repeats, once it is too old.
func (b *Broker) forgetRepeats(ctx context.Context) {
	var chores sync.WaitGroup
	chores.Go(func() { b.everySecond(ctx, nil, b.expireSends) })
	chores.Go(func() { b.sweepRows(ctx) })
	chores.Wait()
	// A leader that hands over still takes sends for a moment, and may keep the lead after all.
	time.AfterFunc(retryWindow*time.Millisecond, b.dropSendsUnlessLeading)
}

func (b *Broker) dropSendsUnlessLeading() {
	held, leads := b.repeats.current.Load(), false
	_, _ = b.store.Change(func(d *store.Draft) error { // A follower refuses.
		leads = d.Leads()
		return nil
	})
	if !leads {
		b.repeats.current.CompareAndSwap(held, nil)
	}
}

func (b *Broker) expireSends() error {
	_, err := b.store.Change(func(d *store.Draft) error {
		r, err := b.recentSends(d)
		if err == nil {
			r.Expire(r.now(), retryWindow)
			r.dropWaits(time.Now())
			err = d.TrimJournal(r.span())
		}
		return err
	})
	return err
}

const (
	sweepCheck = time.Minute
	// Keys are swept four times in a window, but at least this often.
	slowestKeySweep = 6 * time.Hour
	sendBackSweep   = 10 * time.Minute
)

// sweepRows deletes spent business keys and notes of send-backs. Lookups do not rely on it.
func (b *Broker) sweepRows(ctx context.Context) {
	var keysSwept map[uint32]time.Time
	var sendBacksSwept time.Time
	for {
		if nap.For(ctx, sweepCheck) != nil {
			return
		}
		var keysErr, sendBacksErr error
		keysSwept, keysErr = b.sweepKeys(ctx, keysSwept)
		if now := b.store.Trusted(); now.Sub(sendBacksSwept) >= sendBackSweep {
			sendBacksSwept, sendBacksErr = now, b.store.SweepSendBacks(ctx, now.UnixMilli())
		}
		if err := errors.Join(keysErr, sendBacksErr); err != nil {
			b.complain(ctx, err)
		}
	}
}

// Abandon says that the client will not hear the answer to a Send, although its
// connection stays open. An equal send is then a retry.
func (b *Broker) Abandon(s *Send, receipt *Receipt) {
	fingerprint, hasID := recent.Fingerprint(s.Topic, s.Messages)
	if !hasID {
		return
	}
	// It fails only without the lead, and the next leader doubts all sends.
	_, _ = b.store.Change(func(d *store.Draft) error {
		r, err := b.recentSends(d)
		if err == nil {
			r.Doubt(fingerprint, receipt.Positions[0])
		}
		return err
	})
}
