package broker

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

// catchUp is how many times faster than real time retention follows a clock that
// jumps ahead. A wrong clock then takes over an hour to delete three days of messages.
const catchUp = 60

// steadyClock follows the wall clock, but forward only at a limited speed.
type steadyClock struct {
	now  int64
	read time.Time
}

func (c *steadyClock) follow(wall int64) int64 {
	if !c.read.IsZero() {
		wall = min(wall, c.now+(catchUp*time.Since(c.read)).Milliseconds())
	}
	c.now, c.read = wall, time.Now()
	return wall
}

// retain deletes the oldest segments once all their messages have expired, or
// while the log is over its cap.
func (b *Broker) retain(ctx context.Context) error {
	horizon := b.retentionClock.follow(b.clock()) - b.config.Retention.Milliseconds()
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
	commit, err := b.store.Change(func(d *store.Draft) error {
		d.Trim(keep)
		return nil
	})
	if err != nil {
		return err
	}
	return commit.Wait()
}
