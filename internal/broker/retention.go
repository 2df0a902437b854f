package broker

import (
	"context"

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
		err = b.trim(oldest.Number + 1)
	}
	return err
}

func (b *Broker) trim(keep uint64) error {
	if err := b.store.Rescue(keep); err != nil {
		return err
	}
	return b.changeAndWait(func(d *store.Draft) error {
		d.Trim(keep)
		return nil
	})
}
