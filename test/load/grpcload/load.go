package grpcload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load"
)

// Send keeps the configured calls in flight.
func (t Target) Send(ctx context.Context, config bench.SendConfig, kind Kind) (bench.Result, error) {
	body := load.Body(config.BodySize)
	return load.Repeat(ctx, load.Sending(config), t.Producer, func(ctx context.Context, c *Client, tally *load.Tally) error {
		return tally.Time(config.BatchSize, func() error { return c.Send(ctx, body, config.BatchSize, kind) })
	})
}

// MakeGroup also keeps RocketMQ from starting the group at the newest message. It speaks Remoting to broker.
func (t Target) MakeGroup(ctx context.Context, broker string, queues int, ordered bool) error {
	conn, err := harness.Dial(ctx, broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	group, err := json.Marshal(harness.Fields{"groupName": t.Group(), "consumeEnable": true, "retryMaxTimes": 16, "consumeMessageOrderly": ordered})
	if err != nil {
		return err
	}
	reply, err := conn.Call(ctx, wire.UpdateGroup, nil, group)
	for queue := 0; queue < queues && err == nil && reply.Code == wire.Success; queue++ {
		reply, err = conn.Call(ctx, wire.UpdateConsumerOffset, harness.Fields{"consumerGroup": t.Group(), "topic": t.Topic, "queueId": queue, "commitOffset": 0}, nil)
	}
	if err == nil && reply.Code != wire.Success {
		err = fmt.Errorf("prepare the group: code %d: %s", reply.Code, reply.Remark)
	}
	return err
}

// Consume receives on 4 connections × 2, and counts a message once its acknowledgement has been
// answered. With a retry delay it fails each message once first. It checks each against the
// filter, and the order within message groups.
func (t Target) Consume(ctx context.Context, limit bench.Limit, retryDelay time.Duration) (bench.Result, error) {
	var order load.Order[string]
	run := load.Run{Limit: limit, Connections: 4, SideBySide: 2, Polls: true}
	return load.Repeat(ctx, run, t.Consumer, func(ctx context.Context, c *Client, tally *load.Tally) error {
		began := time.Now()
		messages, err := c.Receive(ctx, FullBatch, time.Hour)
		var answers errgroup.Group
		for _, m := range messages {
			p := m.SystemProperties
			if t.Tag != "" && p.GetTag() != t.Tag {
				err = errors.Join(err, fmt.Errorf("tag %q came, and does not match", p.GetTag()))
			}
			if p.GetMessageGroup() != "" {
				err = errors.Join(err, order.Check(p.GetMessageGroup(), p.GetQueueOffset()))
			}
			answers.Go(func() error {
				if retryDelay > 0 && p.GetDeliveryAttempt() <= 1 {
					return tally.Note(0, began, c.Fail(ctx, m, retryDelay))
				}
				return tally.Note(1, began, c.Ack(ctx, m))
			})
		}
		return errors.Join(tally.Note(0, began, err), answers.Wait())
	})
}

// Hoard receives messages, so many at a time, and acknowledges none.
func (t Target) Hoard(ctx context.Context, limit bench.Limit, batch int32) (bench.Result, error) {
	run := load.Run{Limit: limit, Connections: 4, SideBySide: 32, Polls: true}
	return load.Repeat(ctx, run, t.Consumer, func(ctx context.Context, c *Client, tally *load.Tally) error {
		began := time.Now()
		got, err := c.Receive(ctx, batch, time.Hour)
		return tally.Note(len(got), began, err)
	})
}

// Latency sends one message at a time, to a consumer that waits in a long poll.
func (t Target) Latency(ctx context.Context, config bench.LatencyConfig) (bench.Result, error) {
	producer, err := t.Producer(ctx)
	if err != nil {
		return bench.Result{}, err
	}
	defer producer.Close()
	body, run := load.Body(config.BodySize), load.Run{Limit: config.Limit, Connections: 1, SideBySide: 1, Polls: true}
	return load.Repeat(ctx, run, t.Consumer, func(ctx context.Context, c *Client, tally *load.Tally) error {
		var began atomic.Pointer[time.Time]
		var sending errgroup.Group
		received := make(chan struct{})
		sending.Go(func() error { return producer.sendUntil(ctx, body, config.Pause, received, &began) })
		messages, err := c.Receive(ctx, FullBatch, time.Hour)
		if first := began.Load(); first != nil {
			err = tally.Note(min(len(messages), 1), *first, err)
		}
		close(received)
		err = errors.Join(err, sending.Wait())
		for _, m := range messages {
			err = errors.Join(err, c.Ack(ctx, m))
		}
		return err
	})
}

// sendUntil pauses first, which lets the poll arrive and keeps sends out of step with a
// broker that polls its log. It sends again if the poll is not woken, as RocketMQ's at
// times is not, which would otherwise use up the run.
func (c *Client) sendUntil(ctx context.Context, body []byte, pause time.Duration, received <-chan struct{}, began *atomic.Pointer[time.Time]) error {
	const nudge = 100 * time.Millisecond
	for wait := pause + rand.N(pause+1); ; wait = nudge {
		select {
		case <-received:
			return nil
		case <-time.After(wait):
		}
		began.CompareAndSwap(nil, new(time.Now()))
		if err := c.Send(ctx, body, 1, nil); err != nil {
			return err
		}
	}
}
