package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/store"
)

// Run does all that happens with time, until ctx ends. It is called anew each time
// this replica takes the lead.
func (b *Broker) Run(ctx context.Context) {
	var chores sync.WaitGroup
	chores.Go(func() { b.runSchedules(ctx) })
	chores.Go(func() { b.everySecond(ctx, nil, b.recent.Expire) })
	chores.Go(func() { b.sweepRows(ctx) })
	chores.Go(func() { b.everySecond(ctx, b.store.Sealed(), func() error { return b.retain(ctx) }) })
	chores.Go(func() { b.everySecond(ctx, nil, b.config.Disk.Refresh) })
	chores.Go(func() { b.everySecond(ctx, nil, func() error { return b.purge(ctx) }) })
	chores.Go(func() { b.everySecond(ctx, nil, b.tick) })
	chores.Go(func() { b.everySecond(ctx, nil, b.dispatcher.Tick) })
	b.history.Begin()
	chores.Go(func() { b.everySecond(ctx, nil, b.history.Tick) })
	chores.Go(func() { b.sweepTransients(ctx) })
	chores.Go(func() { b.kafka.Run(ctx, func(err error) { b.complain(ctx, err) }) })
	chores.Wait()
}

func (b *Broker) tick() error {
	b.members.Tick(time.Now())
	_, err := b.changeMembers(func(d *store.Draft) error {
		d.Tick()
		b.forgetResets(d)
		return b.saveCensuses(d)
	})
	return errors.Join(err, b.expireLocks())
}

// everySecond also runs the chore at each signal.
func (b *Broker) everySecond(ctx context.Context, signal <-chan struct{}, chore func() error) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		if err := chore(); err != nil {
			b.complain(ctx, err)
		}
		select {
		case <-ctx.Done():
			return
		case <-signal:
		case <-ticker.C:
		}
	}
}

func (b *Broker) complain(ctx context.Context, err error) {
	// A chore can find the lead gone a moment before its ctx ends.
	if ctx.Err() == nil && !errors.Is(err, store.ErrReadOnly) && !errors.Is(err, store.ErrLeadLost) {
		b.warnings.Do(func() { b.config.Log.Error("background work failed, and is tried again", "error", err) })
	}
}

const (
	sweepCheck    = time.Minute
	sendBackSweep = 10 * time.Minute
)

// sweepRows deletes spent business keys and notes of send-backs. Lookups do not rely on it.
func (b *Broker) sweepRows(ctx context.Context) {
	var keysSwept map[uint32]time.Time
	var sendBacksSwept time.Time
	for nap.For(ctx, sweepCheck) == nil {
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
