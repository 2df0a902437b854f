package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/apogeemq/apogee/client"
)

// drainTimeout only ends a hang.
const drainTimeout = 5 * time.Minute

// startConsumer starts either client, which then calls handle with each body.
type startConsumer func(ctx context.Context, t *trial, handle func(body []byte)) (stop func() error, err error)

func init() {
	// Apache's client pulls 32 messages at a time unless it is told otherwise.
	tuned := apacheConsumer(consumer.WithPullBatchSize(1024))
	for _, r := range []struct {
		name        string
		size, count int
		compress    bool
		apache      startConsumer
	}{
		{"128 B", 128, 300_000, true, apacheConsumer()},
		{"128 B, Apache pulling 1024", 128, 300_000, true, tuned},
		{"16 KiB", 16 << 10, 10_000, true, apacheConsumer()},
		{"16 KiB uncompressed", 16 << 10, 20_000, false, apacheConsumer()},
	} {
		rows = append(rows, row{"consume " + r.name, r.size, r.count, drain(ourConsumer, r.compress), drain(r.apache, r.compress)})
	}
}

// drain measures a backlog from the start of a consumer to its last message.
func drain(start startConsumer, compress bool) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		s, err := ourSender(ctx, t, compress)
		if err != nil {
			return err
		}
		if err := errors.Join(sendAsync(s, t.count), s.close()); err != nil {
			return err
		}
		var handled atomic.Int64
		drained, stop := make(chan struct{}), func() error { return nil }
		err = t.measure(func() error {
			started, err := start(ctx, t, func(body []byte) {
				if len(body) == len(t.body) && handled.Add(1) == int64(t.count) {
					close(drained)
				}
			})
			if err != nil {
				return err
			}
			stop = started
			select {
			case <-drained:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(drainTimeout):
				return fmt.Errorf("only %d of %d messages came", handled.Load(), t.count)
			}
		})
		return errors.Join(err, stop())
	}
}

func ourConsumer(ctx context.Context, t *trial, handle func([]byte)) (func() error, error) {
	c, err := client.New(t.nameServer)
	if err != nil {
		return nil, err
	}
	config := client.ConsumerConfig{Group: t.name, Subscriptions: []client.Subscription{{Topic: t.name}}, Start: client.FromStart()}
	_, err = c.Consume(ctx, config, func(_ context.Context, m *client.Delivery) error {
		handle(m.Body)
		return nil
	})
	return c.Close, err
}

func apacheConsumer(options ...consumer.Option) startConsumer {
	return func(_ context.Context, t *trial, handle func([]byte)) (func() error, error) {
		c, err := rocketmq.NewPushConsumer(append([]consumer.Option{
			consumer.WithNsResolver(primitive.NewPassthroughResolver([]string{t.nameServer})),
			consumer.WithInstance(t.name), consumer.WithGroupName(t.name), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset),
		}, options...)...)
		if err != nil {
			return nil, err
		}
		err = c.Subscribe(t.name, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			for _, m := range messages {
				handle(m.Body)
			}
			return consumer.ConsumeSuccess, nil
		})
		if err != nil {
			return nil, err
		}
		return c.Shutdown, c.Start()
	}
}
