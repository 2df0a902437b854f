//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load/grpcload"
)

// grpc has members that simply drop their connection, so what was on its way to one comes again.
func (f *flow) grpc(ctx context.Context, broker *harness.Apogee) error {
	const invisible = 10 * time.Second
	target := grpcload.Target{Address: broker.GRPC, Topic: f.name}
	if err := target.MakeGroup(ctx, broker.Broker, queues, false); err != nil {
		return err
	}
	producer, err := target.Producer(ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { producer.Close() })
	f.send = func(ctx context.Context, _ int, _ time.Time, body []byte) error {
		return producer.Send(ctx, body, 1, nil)
	}
	f.consume = func(ctx context.Context) error {
		c, err := target.Consumer(ctx)
		if err != nil {
			return err
		}
		defer c.Close()
		for ctx.Err() == nil && err == nil {
			var messages []*pb.Message
			messages, err = c.Receive(ctx, grpcload.FullBatch, invisible)
			var answers errgroup.Group
			for _, m := range messages {
				answers.Go(func() error {
					if m.SystemProperties.GetDeliveryAttempt() == 1 && numberOf(m.Body)%failOneIn == 1 {
						return c.Fail(ctx, m, time.Second)
					}
					f.receive(m.Body, time.Now(), nil)
					return c.Ack(ctx, m)
				})
			}
			if err = errors.Join(err, answers.Wait()); ctx.Err() != nil {
				err = nil
			}
		}
		return err
	}
	return nil
}
