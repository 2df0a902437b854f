package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
	"github.com/apogeemq/apogee/examples/internal/demo"
)

const (
	slowRecords       = 11
	secondsEach       = 30
	pollsBeforeGiveUp = 3
)

// approach is one way to work through the slow records.
type approach struct {
	name                           string
	records, limitSeconds, workers int
	dedup                          bool
}

// slowPoll shows a batch that outlasts the gap allowed between polls, and four cures.
func (s scale) slowPoll(ctx context.Context, d *demo.Demo) error {
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	queue, err := fill(ctx, c, d.Name("records"), slowRecords)
	if err != nil {
		return err
	}
	for i, a := range []approach{
		{name: "as it is", records: 500, limitSeconds: 300, workers: 1},
		{name: "fewer records a poll", records: 6, limitSeconds: 300, workers: 1},
		{name: "parallel handling", records: 500, limitSeconds: 300, workers: 4},
		{name: "a longer limit", records: 500, limitSeconds: 600, workers: 1},
		{name: "dedup", records: 500, limitSeconds: 300, workers: 1, dedup: true},
	} {
		d.Printf("%s:", a.name)
		if err := s.try(ctx, d, c, a, fromStart(d.Name(fmt.Sprint("workers", i)), queue)); err != nil {
			return err
		}
	}
	return nil
}

func (s scale) try(ctx context.Context, d *demo.Demo, c *client.Client, a approach, config client.PollerConfig) error {
	config.ManualCommit, config.MaxPollRecords, config.MaxPollInterval = true, a.records, s.seconds(a.limitSeconds)
	poller, err := c.NewPoller(ctx, config)
	if err != nil {
		return err
	}
	defer poller.Close(ctx)

	var handled atomic.Int32
	var handle client.Handler = func(context.Context, *client.Delivery) error {
		time.Sleep(s.seconds(secondsEach))
		handled.Add(1)
		return nil
	}
	if a.dedup {
		guard, err := dedup.ForPoller(poller, dedup.Config{})
		if err != nil {
			return err
		}
		handle = guard.Wrap(handle)
	}

	for range pollsBeforeGiveUp {
		batch, err := poller.Poll(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		var workers errgroup.Group
		workers.SetLimit(a.workers)
		for _, m := range batch {
			workers.Go(func() error { return dedup.Handle(ctx, m, handle) })
		}
		if err := workers.Wait(); err != nil {
			return err
		}
		last := batch[len(batch)-1]
		report := fmt.Sprintf("  records %s to %s took %d s", batch[0].Body, last.Body, s.since(began))

		switch err := poller.Commit(ctx); {
		case errors.Is(err, client.ErrPollIntervalExceeded):
			d.Printf("%s; the member has left, and its commit fails", report)
		case err != nil:
			return err
		default:
			d.Printf("%s; committed", report)
			if last.Offset+1 == slowRecords {
				d.Printf("  done after %d calls of the handler", handled.Load())
				return nil
			}
		}
	}
	d.Printf("  no further after %d calls of the handler", handled.Load())
	return nil
}
