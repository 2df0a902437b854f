package main

import (
	"context"
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load/grpcload"
	"github.com/apogeemq/apogee/test/load/kafkaload"
)

const queues = 16

// workload keeps a broker busy for about a window.
type workload struct {
	name string
	run  func(context.Context, *harness.Apogee) error
}

var workloads = []workload{
	{"pipelined sends", onTopic(func(ctx context.Context, _ *harness.Apogee, t *bench.Topic) (bench.Result, error) {
		return t.Send(ctx, sending(window, 1))
	})},
	{"batches", onTopic(func(ctx context.Context, _ *harness.Apogee, t *bench.Topic) (bench.Result, error) {
		return t.Send(ctx, sending(window, 32))
	})},
	{"timers", onTopic(func(ctx context.Context, _ *harness.Apogee, t *bench.Topic) (bench.Result, error) {
		return t.SendTimed(ctx, bench.TimedConfig{SendConfig: sending(window, 1), Ahead: time.Second})
	})},
	{"transactions", onTopic(func(ctx context.Context, _ *harness.Apogee, t *bench.Topic) (bench.Result, error) {
		return t.Transact(ctx, sending(window, 1))
	})},
	{"pulls", onTopic(pull)},
	{"SQL filters", onTopic(sift)},
	{"gRPC", onTopic(sendAndReceive)},
	{"Kafka, one by one", produceAndFetch(1)},
	{"Kafka, batched", produceAndFetch(32)},
}

// sending has small bodies in batches, and those of 1 KiB otherwise.
func sending(d time.Duration, batchSize int) bench.SendConfig {
	return bench.SendConfig{Limit: bench.Limit{Duration: d}, Connections: 4, InFlight: max(64/batchSize, 5), BodySize: max(1024/batchSize, 128), BatchSize: batchSize}
}

func onTopic(use func(context.Context, *harness.Apogee, *bench.Topic) (bench.Result, error)) func(context.Context, *harness.Apogee) error {
	return func(ctx context.Context, broker *harness.Apogee) error {
		topic, err := bench.Open(ctx, bench.Target{NameServer: broker.NameServer, Queues: queues})
		if err != nil {
			return err
		}
		_, err = use(ctx, broker, topic)
		return errors.Join(err, topic.Close(ctx))
	}
}

func pull(ctx context.Context, _ *harness.Apogee, t *bench.Topic) (bench.Result, error) {
	began := time.Now()
	backlog, result, err := t.Fill(ctx, sending(window/6, 1))
	for err == nil && time.Since(began) < window {
		result, err = t.Drain(ctx, backlog)
	}
	return result, err
}

func sift(ctx context.Context, _ *harness.Apogee, t *bench.Topic) (bench.Result, error) {
	began := time.Now()
	backlog, result, err := t.FillSparse(ctx, bench.SparseConfig{SendConfig: sending(window/6, 1), OneIn: 100})
	for err == nil && time.Since(began) < window/2 {
		result, err = t.Sift(ctx, backlog, bench.BySQL)
	}
	return result, err
}

func sendAndReceive(ctx context.Context, broker *harness.Apogee, t *bench.Topic) (bench.Result, error) {
	target := grpcload.Target{Address: broker.GRPC, Topic: t.Name()}
	if err := target.MakeGroup(ctx, broker.Broker, queues, false); err != nil {
		return bench.Result{}, err
	}
	sent, err := target.Send(ctx, sending(window/2, 1), nil)
	if err != nil {
		return sent, err
	}
	return target.Consume(ctx, bench.Limit{Duration: window / 2, Messages: sent.Messages}, 0)
}

func produceAndFetch(batchSize int) func(context.Context, *harness.Apogee) error {
	return func(ctx context.Context, broker *harness.Apogee) error {
		topic, err := kafkaload.Open(ctx, kafkaload.Target{Address: broker.Kafka, Partitions: queues})
		if err != nil {
			return err
		}
		config := sending(window/2, batchSize)
		config.Connections, config.InFlight = 32, 5 // An idempotent producer has no more in flight.
		if _, err = topic.Produce(ctx, kafkaload.ProduceConfig{SendConfig: config}); err == nil {
			_, err = topic.Fetch(ctx, 4, window/2)
		}
		return errors.Join(err, topic.Close(ctx))
	}
}
