package broker

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

// retain deletes the oldest segments once all their messages have expired, or
// while the log is over its cap.
func (b *Broker) retain(ctx context.Context) error {
	horizon := b.store.Trusted().Add(-b.config.Retention).UnixMilli()
	_, err := b.store.Change(func(d *store.Draft) error {
		d.CloseOldSegment()
		return nil
	})
	for err == nil && ctx.Err() == nil {
		oldest, found, size := b.store.Oldest()
		if overCap := b.config.MaxSize > 0 && size > b.config.MaxSize; !found || oldest.LastTime > horizon && !overCap {
			break
		}
		err = b.trim(oldest)
	}
	return err
}

// rescueAhead is how long before a trim the members that do not lead get ready for it.
const rescueAhead = 30 * time.Second

// AwaitTrims copies held messages out of a segment that the leader will soon delete,
// until ctx ends. Left to apply, that would hold up all members at once.
func (b *Broker) AwaitTrims(ctx context.Context, follows func() bool) {
	b.everySecond(ctx, nil, func() error {
		oldest, found, size := b.store.Oldest()
		horizon := b.config.Clock().Add(rescueAhead - b.config.Retention).UnixMilli()
		if nearCap := b.config.MaxSize > 0 && size > b.config.MaxSize/8*7; !follows() || !found || oldest.LastTime > horizon && !nearCap {
			return nil
		}
		return b.store.Rescue(oldest.Number + 1)
	})
}

// trim deletes the oldest segment, once all that is to outlive it has been copied.
func (b *Broker) trim(oldest store.Segment) error {
	keep := oldest.Number + 1
	b.noteExpiring(keep)
	if err := b.dispatcher.Rescue(oldest.LastTime); err != nil {
		return err
	}
	if err := b.store.Rescue(keep); err != nil {
		return err
	}
	return b.store.ChangeAndWait(func(d *store.Draft) error {
		d.Trim(keep)
		return nil
	})
}

// Lifetime returns how long messages are kept at present, and whether it is the cap
// on the log's size that decides this.
func (b *Broker) Lifetime() (lifetime time.Duration, capped bool) {
	oldest, found, size := b.store.Oldest()
	if limit := b.config.MaxSize; found && oldest.FirstTime != 0 && limit > 0 && size >= limit/2 {
		// The time in which the log would fill, at the rate at which it has grown.
		filled := float64(b.Now()-oldest.FirstTime) * float64(time.Millisecond) * float64(limit) / float64(size)
		if filled < float64(b.config.Retention) {
			return time.Duration(max(filled, 0)), true
		}
	}
	return b.config.Retention, false
}

// FirstStored returns the store time at which the log begins, or 0.
func (b *Broker) FirstStored() int64 { return b.store.FirstTime() }
