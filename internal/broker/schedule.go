package broker

import (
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

// dueAction acts on a hold that is due. It must end the hold or move its due time.
type dueAction func(d *store.Draft, h store.Held, found store.Found)

// schedules is what the goroutines that follow due times share.
type schedules struct{}

func (b *Broker) runSchedules(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { b.runSchedule(ctx, store.HoldTimer, b.config.Clock, deliver) })
	running.Go(func() { b.runSchedule(ctx, store.HoldTransaction, b.config.Clock, b.check) })
	running.Go(func() { b.runSchedule(ctx, store.HoldUnread, b.store.Trusted, expireDeadLetter) })
	running.Wait()
}

// runSchedule passes the holds for a reason to act as they fall due, in order.
func (b *Broker) runSchedule(ctx context.Context, reason store.Reason, clock env.Clock, act dueAction) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	// All before the cursor are done. Scans start there, clear of the deleted rows behind.
	var cursor store.Cursor
	for ctx.Err() == nil {
		var arrived <-chan struct{}
		cursor, arrived = b.store.Arrivals(reason, cursor)
		now := clock().UnixMilli()
		due, next, err := b.findDue(reason, cursor, now)
		if err == nil && len(due) > 0 {
			err = b.actOn(due, act)
		}
		switch {
		case err != nil:
			b.complain(ctx, err)
			next = now + lookAhead
		case len(due) > 0:
			cursor = due[len(due)-1].Next()
		default:
			cursor = store.Cursor{Due: now + 1}
		}
		timer.Reset(min(time.UnixMilli(next).Sub(clock()), lookAhead*time.Millisecond))
		select {
		case <-timer.C:
		case <-arrived:
		case <-ctx.Done():
		}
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
func (b *Broker) actOn(due []store.Held, act dueAction) error {
	if b.config.Disk.Full() && due[0].Reason != store.HoldUnread {
		return ErrDiskFull
	}
	found, unreadable := make([]store.Found, len(due)), make([]error, len(due))
	for i, h := range due {
		if h.Reason != store.HoldUnread {
			found[i], unreadable[i] = b.store.FindAt(h.Position)
		}
	}
	return b.changeAndWait(func(d *store.Draft) error {
		// A recall or an outcome may have come since the scan.
		unchanged, err := d.StillDue(due)
		if err != nil {
			return err
		}
		for i, h := range due {
			switch {
			case !unchanged[i]:
			case h.Reason == store.HoldUnread:
				act(d, h, found[i])
			case unreadable[i] != nil:
				b.config.Log.Error("a held message cannot be read, and stays held", "position", h.Position, "error", unreadable[i])
				later := h
				later.Due = b.after(unreadableRetry)
				d.Rehold(h, later)
			case found[i].Message == nil || d.TopicOf(found[i]) == nil:
				d.Release(h) // It went with its topic, or with a damaged segment.
			default:
				act(d, h, found[i])
			}
		}
		return nil
	})
}
