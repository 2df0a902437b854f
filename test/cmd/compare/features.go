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
	day = 24 * time.Hour

	oneIn = 1000
	// sparsePerSecond sizes a filter's backlog from the length of a run.
	sparsePerSecond = 25_000
	timersPerSecond = 10_000
)

var featureSuite = suite{
	title: "Filters, timers and transactions", workloads: featureWorkloads, peers: []string{fsyncID}, targets: []string{"Must reach"},
	settings: rig.FeatureSettings,
}

var twiceFsync = []target{ratioTarget{fsyncID, atLeast(2)}}

// featureWorkloads that leave messages pending come last.
var featureWorkloads = []workload{
	{
		id: "tag-filter", title: "Tag filter, 1 match in 1,000 × 1 KiB: messages passed over",
		run: siftRate(bench.ByTag), format: report.Rate, targets: twiceFsync,
	},
	{
		id: "sql-filter", title: "SQL92 filter, 1 match in 1,000 × 1 KiB: messages passed over",
		run: siftRate(bench.BySQL), format: report.Rate, targets: twiceFsync,
	},
	{
		id: "lateness", title: "Lateness at p99 of 10,000 timers a second, 1 KiB",
		run: lateness, pace: timersPerSecond, format: report.Seconds, targets: []target{timeTarget{atMost(0.010)}},
	},
	{
		id: "timed", title: "Timed sends, 4 connections × 64 in flight, 1 KiB",
		// No timer fires during the comparison, and RocketMQ takes none beyond 3 days.
		run: rateOf(timedLoad(pipelined, time.Hour, day)), format: report.Rate, targets: twiceFsync,
	},
	{
		id: "transactions", title: "Committed transactions, 4 connections × 64 in flight, 1 KiB",
		run: rateOf(transactionLoad), format: report.Rate, targets: twiceFsync,
	},
}

func timedLoad(config bench.SendConfig, soonest, latest time.Duration) load {
	return func(ctx context.Context, topic *bench.Topic, limit bench.Limit) (bench.Result, error) {
		return topic.SendTimed(ctx, bench.TimedConfig{SendConfig: limited(config, limit), Ahead: soonest, Spread: latest - soonest})
	}
}

func transactionLoad(ctx context.Context, topic *bench.Topic, limit bench.Limit) (bench.Result, error) {
	return topic.Transact(ctx, limited(pipelined, limit))
}

// lateness sends for half as long again, since nothing fires at first.
func lateness(ctx context.Context, _ *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	result, err := topic.Lateness(ctx, bench.LatenessConfig{
		SendConfig: limited(pipelined, bench.Limit{Duration: d + d/2}), Rate: timersPerSecond, Ahead: bench.DefaultAhead,
	})
	return result.Latency.P99.Seconds(), result, err
}

// siftRate reads one backlog over and over, since a single pass can be too short to time.
func siftRate(filter bench.Filter) trial {
	return func(ctx context.Context, in *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
		limit := bench.Limit{Messages: 1 + int64(d.Seconds()*sparsePerSecond)}
		backlog, result, err := topic.FillSparse(ctx, bench.SparseConfig{SendConfig: limited(pipelined, limit), OneIn: oneIn})
		if err == nil {
			err = in.Settle(ctx)
		}
		var passed int64
		var took time.Duration
		for began := time.Now(); err == nil && (passed == 0 && result.Messages > 0 || time.Since(began) < d/4); {
			result, err = topic.Sift(ctx, backlog, filter)
			passed, took = passed+result.Messages, took+result.Elapsed
		}
		return float64(passed) / took.Seconds(), result, err
	}
}
