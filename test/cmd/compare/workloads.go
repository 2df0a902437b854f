//go:build linux

package main

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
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
	nats      natsTrial // Set in the suites that NATS takes part in.
	pace      float64   // Messages a second, if the row sets them.
	format    func(float64) string
	targets   []target
}

// trial is one run of about d, which yields the row's figure.
type trial func(ctx context.Context, in *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error)

var (
	pipelined = bench.SendConfig{Connections: 4, InFlight: 64, BodySize: kibibyte, BatchSize: 1}
	senders   = bench.SendConfig{Connections: 64, InFlight: 1, BodySize: kibibyte, BatchSize: 1}
	single    = bench.SendConfig{Connections: 1, InFlight: 1, BodySize: kibibyte, BatchSize: 1}
	batches   = bench.SendConfig{Connections: 4, InFlight: 8, BodySize: 128, BatchSize: 32}
)

var plainSuite = suite{
	title: "Workload", workloads: plainWorkloads, peers: []string{fsyncID, noFsyncID, natsFsyncID, natsNoFsyncID}, targets: []string{"Must reach", "Goal"},
}

var plainWorkloads = []workload{
	{
		id: "pipelined", title: "Pipelined: 4 connections × 64 in flight, 1 KiB",
		run: sendRate(pipelined), nats: natsSendRate(pipelined), format: report.Rate,
		targets: []target{ratioTarget{fsyncID, atLeast(4)}, ratioTarget{noFsyncID, atLeast(5)}},
	},
	{
		id: "senders", title: "64 senders, one in flight each, 1 KiB",
		run: sendRate(senders), nats: natsSendRate(senders), format: report.Rate,
		targets: []target{ratioTarget{fsyncID, atLeast(2)}, ratioTarget{noFsyncID, atLeast(2.2)}},
	},
	{
		id: "single", title: "One sender, one in flight, 1 KiB",
		run: sendRate(single), nats: natsSendRate(single), format: report.Rate,
		targets: []target{ratioTarget{fsyncID, atLeast(1.2)}, ratioTarget{fsyncID, atLeast(1.6)}},
	},
	{
		id: "batch", title: "Batches of 32 × 128 B, 4 connections × 8 in flight",
		run: sendRate(batches), nats: natsSendRate(batches), format: report.Rate,
		targets: []target{ratioTarget{fsyncID, atLeast(3)}, ratioTarget{noFsyncID, atLeast(4)}},
	},
	{
		id: "drain", title: "Drain a backlog, 32 × 1 KiB a pull: broker CPU per message",
		run: drainCPU, nats: natsDrainCPU, format: report.Seconds,
		targets: []target{ratioTarget{fsyncID, atMost(0.5)}, ratioTarget{fsyncID, atMost(0.33)}},
	},
	{
		id: "latency", title: "Send to receipt by a waiting consumer, median",
		run: medianLatency, nats: natsLatency, format: report.Seconds,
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
	return func(ctx context.Context, _ *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
		result, err := send(ctx, topic, bench.Limit{Duration: d})
		return result.Rate, result, err
	}
}

// drainCPU reads each message once. They are sent singly, so that a queue's
// messages are scattered over the log, as they are in use.
func drainCPU(ctx context.Context, in *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	backlog, sent, err := topic.Fill(ctx, backlogConfig(d))
	if err != nil {
		return 0, sent, err
	}
	return cpuPerMessage(ctx, in, func() (bench.Result, error) { return topic.Drain(ctx, backlog) })
}

func backlogConfig(d time.Duration) bench.SendConfig {
	return limited(pipelined, bench.Limit{Messages: 1 + int64(d.Seconds()*backlogPerSecond)})
}

// cpuPerMessage is the broker's, once it has come to rest.
func cpuPerMessage(ctx context.Context, in *rig.Instance, work func() (bench.Result, error)) (float64, bench.Result, error) {
	if err := in.Settle(ctx); err != nil {
		return 0, bench.Result{}, err
	}
	before, err := in.CPUTime()
	if err != nil {
		return 0, bench.Result{}, err
	}
	result, err := work()
	if err != nil {
		return 0, result, err
	}
	after, err := in.CPUTime()
	return (after - before).Seconds() / float64(result.Messages), result, err
}

func latencyConfig(d time.Duration) bench.LatencyConfig {
	return bench.LatencyConfig{Limit: bench.Limit{Duration: d}, BodySize: kibibyte, Pause: bench.DefaultPause}
}

func medianLatency(ctx context.Context, _ *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	result, err := topic.Latency(ctx, latencyConfig(d))
	return result.Latency.P50.Seconds(), result, err
}
