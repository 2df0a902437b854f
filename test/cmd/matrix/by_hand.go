//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load"
)

// byHand repeats what a person would do, one at a time and at least once. Each time counts as that many messages.
func (t turn) byHand(ctx context.Context, messages int, do func(context.Context) error) (bench.Result, error) {
	run := load.Run{Limit: bench.Limit{Duration: t.duration / 2}, Connections: 1, SideBySide: 1}
	nothing := func(context.Context) (io.Closer, error) { return io.NopCloser(nil), nil }
	return load.Repeat(ctx, run, nothing, func(ctx context.Context, _ io.Closer, tally *load.Tally) error {
		return tally.Time(messages, func() error { return do(ctx) })
	})
}

// onSought has find look for messages of a backlog by their keys. For a trace it is
// given the id of one that was sent with its trace record, which RocketMQ needs.
func onSought(find func(ctx context.Context, t turn, topic, key string) error) trial {
	return onMessages(func(ctx context.Context, t turn, topic *bench.Topic, messages []bench.Stored) (bench.Result, error) {
		if t.feature == trace {
			c, err := t.connect(ctx, topic.Name())
			if err != nil {
				return bench.Result{}, err
			}
			receipt, err := c.Send(ctx, client.Message{Topic: topic.Name(), Body: []byte(textBody)})
			if err := errors.Join(err, c.Close(), t.Settle(ctx)); err != nil {
				return bench.Result{}, err
			}
			messages = []bench.Stored{{Key: receipt.ID}}
		}
		return t.byHand(ctx, 1, func(ctx context.Context) error {
			return find(ctx, t, topic.Name(), messages[rand.IntN(len(messages))].Key)
		})
	})
}
