package main

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/examples/internal/demo"
)

// autoCommit shows that only a poll commits: with polls 20 s apart, an interval of 30 s acts as one of 40.
func (s scale) autoCommit(ctx context.Context, d *demo.Demo) error {
	const polls, recordsPerPoll = 7, 20
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	queue, err := fill(ctx, c, d.Name("records"), polls*recordsPerPoll)
	if err != nil {
		return err
	}

	config := fromStart(d.Name("workers"), queue)
	config.MaxPollRecords, config.AutoCommitInterval = recordsPerPoll, s.seconds(30)
	poller, err := c.NewPoller(ctx, config)
	if err != nil {
		return err
	}
	d.Printf("poll at  finished  committed")
	for began, finished := time.Now(), 0; finished < polls*recordsPerPoll; {
		at := s.since(began)
		batch, err := poller.Poll(ctx)
		if err != nil {
			return err
		}
		time.Sleep(s.seconds(len(batch))) // One second for each record.

		committed, err := poller.Committed(ctx, queue)
		if err != nil {
			return err
		}
		d.Printf("%5d s  %8d  %9d", at, finished, committed)
		finished += len(batch)
	}
	return nil
}
