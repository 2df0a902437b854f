//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load"
)

func (f *flow) kafka(ctx context.Context, broker *harness.Apogee) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.Kafka), kgo.DisableClientMetrics(), kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(30*time.Second))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, producer.Close)
	f.send = func(ctx context.Context, _ int, _ time.Time, body []byte) error {
		return producer.ProduceSync(ctx, &kgo.Record{Topic: f.name, Key: []byte(load.Key()), Value: body}).FirstErr()
	}
	f.consume = func(ctx context.Context) error {
		c, err := kgo.NewClient(kgo.SeedBrokers(broker.Kafka), kgo.DisableClientMetrics(), kgo.ConsumerGroup(f.name), kgo.ConsumeTopics(f.name))
		if err != nil {
			return err
		}
		defer c.Close()
		for ctx.Err() == nil && err == nil {
			fetches := c.PollFetches(ctx)
			fetches.EachRecord(func(r *kgo.Record) { f.receive(r.Value, time.Now(), nil) })
			if ctx.Err() == nil {
				err = fetches.Err()
			}
		}
		// Without it the last poll would come again.
		return errors.Join(err, c.CommitUncommittedOffsets(context.WithoutCancel(ctx)))
	}
	return nil
}
