package natsload

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/load"
)

// message goes to any queue, with an id by which the stream knows a repeat.
func (s *Stream) message(body []byte) *nats.Msg {
	return &nats.Msg{Subject: s.subject(rand.IntN(s.target.Subjects)), Data: body, Header: nats.Header{jetstream.MsgIDHeader: {load.Key()}}}
}

// publish waits for the acknowledgement, by the client's cheapest way.
func (c conn) publish(ctx context.Context, m *nats.Msg) error {
	future, err := c.PublishMsgAsync(m)
	if err != nil {
		return err
	}
	select {
	case <-future.Ok():
		return nil
	case err = <-future.Err():
	case <-ctx.Done():
		return ctx.Err()
	}
	if refused, is := errors.AsType[*jetstream.APIError](err); is {
		return load.Refusal{Code: int(refused.ErrorCode), Remark: refused.Description}
	}
	return err
}

// send counts the messages that reach the queues of a stream that was empty.
func (s *Stream) send(ctx context.Context, run load.Run, delay time.Duration, step load.Step[conn]) (bench.Result, error) {
	sent, err := load.Repeat(ctx, run, s.dial, step)
	if err != nil {
		return sent, err
	}
	return bench.AwaitArrivals(ctx, sent, delay, s.stored)
}

// Send keeps the configured requests in flight. A batch is an atomic one.
func (s *Stream) Send(ctx context.Context, config bench.SendConfig) (bench.Result, error) {
	if config.BatchSize > 1 {
		if err := s.allow(ctx, func(c *jetstream.StreamConfig) { c.AllowAtomicPublish = true }); err != nil {
			return bench.Result{}, err
		}
	}
	body := load.Body(config.BodySize)
	return s.send(ctx, load.Sending(config), 0, func(ctx context.Context, c conn, t *load.Tally) error {
		return t.Time(config.BatchSize, func() error {
			if config.BatchSize == 1 {
				return c.publish(ctx, s.message(body))
			}
			return s.publishBatch(ctx, c, body, config.BatchSize)
		})
	})
}

func (s *Stream) publishBatch(ctx context.Context, c conn, body []byte, count int) error {
	id := load.Key()
	for i := 1; ; i++ {
		m := s.message(body)
		m.Header.Set("Nats-Batch-Id", id)
		m.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i))
		if i == count {
			m.Header.Set("Nats-Batch-Commit", "1")
			return c.publish(ctx, m)
		}
		if err := c.Conn().PublishMsg(m); err != nil {
			return err
		}
	}
}

// SendOneWay asks for an answer only to the last of each InFlight messages.
func (s *Stream) SendOneWay(ctx context.Context, config bench.SendConfig) (bench.Result, error) {
	body, run := load.Body(config.BodySize), load.Run{Limit: config.Limit, Connections: config.Connections, SideBySide: 1}
	return s.send(ctx, run, 0, func(ctx context.Context, c conn, t *load.Tally) error {
		return t.Time(config.InFlight, func() error {
			for range config.InFlight - 1 {
				if err := c.Conn().PublishMsg(s.message(body)); err != nil {
					return err
				}
			}
			return c.publish(ctx, s.message(body))
		})
	})
}

// SendTimed counts the messages that have reached their queues. Each needs a subject of its own to wait in.
func (s *Stream) SendTimed(ctx context.Context, config bench.SendConfig, ahead time.Duration) (bench.Result, error) {
	if err := s.allow(ctx, func(c *jetstream.StreamConfig) { c.AllowMsgSchedules, c.AllowRollup = true, true }); err != nil {
		return bench.Result{}, err
	}
	body := load.Body(config.BodySize)
	return s.send(ctx, load.Sending(config), ahead, func(ctx context.Context, c conn, t *load.Tally) error {
		m := s.message(body)
		m.Header.Set(jetstream.ScheduleHeader, "@at "+time.Now().Add(ahead).UTC().Format(time.RFC3339Nano))
		m.Header.Set(jetstream.ScheduleTargetHeader, m.Subject)
		m.Subject = s.name + ".timer." + load.Key()
		return t.Time(1, func() error { return c.publish(ctx, m) })
	})
}

// Latency is from a send to its receipt by a waiting consumer, one message at a time.
func (s *Stream) Latency(ctx context.Context, config bench.LatencyConfig) (bench.Result, error) {
	consumer, err := s.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return bench.Result{}, err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return bench.Result{}, err
	}
	defer messages.Stop()
	body, run := load.Body(config.BodySize), load.Run{Limit: config.Limit, Connections: 1, SideBySide: 1}
	return s.send(ctx, run, 0, func(ctx context.Context, c conn, t *load.Tally) error {
		if err := nap.For(ctx, rand.N(config.Pause+1)); err != nil {
			return err
		}
		return t.Time(1, func() error {
			if _, err := c.PublishMsgAsync(s.message(body)); err != nil {
				return err
			}
			_, err := messages.Next(jetstream.NextMaxWait(patience))
			return err
		})
	})
}
