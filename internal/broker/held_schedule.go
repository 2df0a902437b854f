package broker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// One round is short, so that a million holds that fall due together take turns with sends.
	roundCount = 256
	roundBytes = 1 << 20
	// lookAhead is also how soon a jump of the clock is noticed.
	lookAhead = store.DueSoon / 2

	unreadableRetry = time.Minute
)

// schedule is what happens to the holds for one reason as they fall due.
type schedule struct {
	reason store.Reason
	clock  env.Clock
	// act must end the hold or move its due time.
	act func(d *store.Draft, h store.Held, found store.Found)
	// needsBodies gives act the message. Such a schedule also waits out a full disk.
	needsBodies bool
}

func (b *Broker) allSchedules() []schedule {
	return []schedule{
		{reason: store.HoldTimer, clock: b.config.Clock, act: deliver, needsBodies: true},
		{reason: store.HoldTransaction, clock: b.config.Clock, act: b.check, needsBodies: true},
		{reason: store.HoldUnread, clock: b.store.Trusted, act: expireDeadLetter},
	}
}

func (b *Broker) runSchedules(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range b.allSchedules() {
		running.Go(func() { b.runSchedule(ctx, s) })
	}
	running.Wait()
}

// CatchUp returns once every hold that is due has been acted on. It is for a caller
// that has moved the clock, and may run beside Run.
func (b *Broker) CatchUp(ctx context.Context) error {
	err := b.store.ChangeAndWait(func(d *store.Draft) error {
		d.Tick()
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range b.allSchedules() {
		now := s.clock().UnixMilli()
		for cursor := (store.Cursor{}); cursor.Due <= now; {
			cursor, _, err = b.round(s, cursor, now)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// runSchedule follows the holds of a schedule as they fall due, in order.
func (b *Broker) runSchedule(ctx context.Context, s schedule) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	// All before the cursor are done. Scans start there, clear of the deleted rows behind.
	var cursor store.Cursor
	for ctx.Err() == nil {
		from, arrived := b.store.Arrivals(s.reason, cursor)
		reached, next, err := b.round(s, from, s.clock().UnixMilli())
		if err != nil {
			b.complain(ctx, err)
		}
		cursor = reached
		timer.Reset(min(time.UnixMilli(next).Sub(s.clock()), lookAhead*time.Millisecond))
		select {
		case <-timer.C:
		case <-arrived:
		case <-ctx.Done():
		}
	}
}

// round acts on some holds that are due. It returns how far it got, and when to look again.
func (b *Broker) round(s schedule, from store.Cursor, now int64) (reached store.Cursor, next int64, err error) {
	due, next, err := b.findDue(s.reason, from, now)
	if err == nil && len(due) > 0 {
		err = b.actOn(s, due)
	}
	switch {
	case err != nil:
		return from, now + lookAhead, err
	case len(due) > 0:
		return due[len(due)-1].Next(), next, nil
	default:
		return store.Cursor{Due: now + 1}, next, nil
	}
}

// findDue returns a round of holds that are due, and when to look again.
func (b *Broker) findDue(reason store.Reason, from store.Cursor, now int64) (due []store.Held, next int64, err error) {
	size, next := 0, now+lookAhead
	err = b.store.ScanDue(reason, from, next, func(h store.Held) bool {
		if h.Due > now || len(due) == roundCount || size >= roundBytes {
			next = h.Due
			return false
		}
		due, size = append(due, h), size+int(h.Size)
		return true
	})
	return due, next, err
}

// actOn reads the messages first, so that the draft is not held while the disk is.
func (b *Broker) actOn(s schedule, due []store.Held) error {
	found, unreadable := make([]store.Found, len(due)), make([]error, len(due))
	if s.needsBodies {
		if b.config.Disk.Full() {
			return ErrDiskFull
		}
		for i, h := range due {
			found[i], unreadable[i] = b.store.FindAt(h.Position)
		}
	}
	return b.store.ChangeAndWait(func(d *store.Draft) error {
		// A recall or an outcome may have come since the scan.
		unchanged, err := d.StillDue(due)
		if err != nil {
			return err
		}
		for i, h := range due {
			switch {
			case !unchanged[i]:
			case unreadable[i] != nil:
				b.config.Log.Error("a held message cannot be read, and stays held", "position", h.Position, "error", unreadable[i])
				later := h
				later.Due = b.after(unreadableRetry)
				d.Rehold(h, later)
			case s.needsBodies && (found[i].Message == nil || d.TopicOf(found[i]) == nil):
				d.Release(h) // It went with its topic, or with a damaged segment.
			default:
				s.act(d, h, found[i])
			}
		}
		return nil
	})
}
