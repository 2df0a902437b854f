//go:build linux

package main

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
)

const (
	kibibyte = 1 << 10
	// backlogPerSecond sizes a drain's backlog from the length of a run.
	backlogPerSecond = 75_000
)

// workload is a row of the speed table.
type workload struct {
	id, title string
	run       trial
	pace      float64 // Messages a second, if the row sets them.
	format    func(float64) string
	targets   []target
}

// trial is one run of about d, which yields the row's figure.
type trial func(ctx context.Context, in *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error)

var (
	pipelined = bench.SendConfig{Connections: 4, InFlight: 64, BodySize: kibibyte, BatchSize: 1}
	senders   = bench.SendConfig{Connections: 64, InFlight: 1, BodySize: kibibyte, BatchSize: 1}
)

var plainSuite = suite{
	title: "Workload", workloads: plainWorkloads, peers: []string{fsyncID, noFsyncID}, targets: []string{"Must reach", "Goal"},
}

var plainWorkloads = []workload{
	{
		id: "pipelined", title: "Pipelined: 4 connections × 64 in flight, 1 KiB",
		run: sendRate(pipelined), format: formatRate,
		targets: []target{ratioTarget{fsyncID, atLeast(4)}, ratioTarget{noFsyncID, atLeast(5)}},
	},
	{
		id: "senders", title: "64 senders, one in flight each, 1 KiB",
		run: sendRate(senders), format: formatRate,
		targets: []target{ratioTarget{fsyncID, atLeast(2)}, ratioTarget{noFsyncID, atLeast(2.2)}},
	},
	{
		id: "single", title: "One sender, one in flight, 1 KiB",
		run: sendRate(bench.SendConfig{Connections: 1, InFlight: 1, BodySize: kibibyte, BatchSize: 1}), format: formatRate,
		targets: []target{ratioTarget{fsyncID, atLeast(1.2)}, ratioTarget{fsyncID, atLeast(1.6)}},
	},
	{
		id: "batch", title: "Batches of 32 × 128 B, 4 connections × 8 in flight",
		run: sendRate(bench.SendConfig{Connections: 4, InFlight: 8, BodySize: 128, BatchSize: 32}), format: formatRate,
		targets: []target{ratioTarget{fsyncID, atLeast(3)}, ratioTarget{noFsyncID, atLeast(4)}},
	},
	{
		id: "drain", title: "Drain a backlog, 32 × 1 KiB a pull: broker CPU per message",
		run: drainCPU, format: formatSeconds,
		targets: []target{ratioTarget{fsyncID, atMost(0.5)}, ratioTarget{fsyncID, atMost(0.33)}},
	},
	{
		id: "latency", title: "Send to receipt by a waiting consumer, median",
		run: medianLatency, format: formatSeconds,
		targets: []target{ratioTarget{fsyncID, atMost(0.5)}, ratioTarget{fsyncID, atMost(0.3)}},
	},
}

func limited(config bench.SendConfig, limit bench.Limit) bench.SendConfig {
	config.Limit = limit
	return config
}

// load is a way of sending, up to a limit.
type load func(ctx context.Context, topic *bench.Topic, limit bench.Limit) (bench.Result, error)

var plainLoad = sendLoad(pipelined)

func sendLoad(config bench.SendConfig) load {
	return func(ctx context.Context, topic *bench.Topic, limit bench.Limit) (bench.Result, error) {
		return topic.Send(ctx, limited(config, limit))
	}
}

func sendRate(config bench.SendConfig) trial { return rateOf(sendLoad(config)) }

func rateOf(send load) trial {
	return func(ctx context.Context, _ *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
		result, err := send(ctx, topic, bench.Limit{Duration: d})
		return result.Rate, result, err
	}
}

// drainCPU reads each message once. They are sent singly, so that a queue's
// messages are scattered over the log, as they are in use.
func drainCPU(ctx context.Context, in *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	backlog, sent, err := topic.Fill(ctx, limited(pipelined, bench.Limit{Messages: 1 + int64(d.Seconds()*backlogPerSecond)}))
	if err == nil {
		err = in.settle(ctx)
	}
	if err != nil {
		return 0, sent, err
	}
	before, err := in.cpuTime()
	if err != nil {
		return 0, sent, err
	}
	drained, err := topic.Drain(ctx, backlog)
	if err != nil {
		return 0, drained, err
	}
	after, err := in.cpuTime()
	return (after - before).Seconds() / float64(drained.Messages), drained, err
}

func medianLatency(ctx context.Context, _ *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	config := bench.LatencyConfig{Limit: bench.Limit{Duration: d}, BodySize: kibibyte, Pause: bench.DefaultPause}
	result, err := topic.Latency(ctx, config)
	return result.Latency.P50.Seconds(), result, err
}
