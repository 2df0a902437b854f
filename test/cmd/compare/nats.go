//go:build linux

package main

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load/natsload"
	"github.com/apogeemq/apogee/test/rig"
)

// natsTrial is a row's trial as NATS can do it.
type natsTrial struct {
	onlyReads bool // So its backlog is filled without syncs.
	run       func(ctx context.Context, in *rig.Instance, stream *natsload.Stream, d time.Duration) (float64, bench.Result, error)
}

func tryNATS(ctx context.Context, in *rig.Instance, t natsTrial, d time.Duration) (figure float64, result bench.Result, err error) {
	target := natsload.Target{Address: in.NATS, Subjects: rig.DefaultQueues, Unsynced: t.onlyReads}
	err = rig.Lend(ctx, in, func() (*natsload.Stream, error) { return natsload.Open(ctx, target) }, func(stream *natsload.Stream) (err error) {
		figure, result, err = t.run(ctx, in, stream, d)
		return err
	})
	return figure, result, err
}

func natsSendRate(config bench.SendConfig) natsTrial {
	return natsTrial{run: func(ctx context.Context, in *rig.Instance, stream *natsload.Stream, d time.Duration) (float64, bench.Result, error) {
		send, config := stream.Send, limited(config, bench.Limit{Duration: d})
		if config.BatchSize > 1 && in.UnsyncedNATS {
			// An atomic batch pays only where it saves syncs. Otherwise it is far quicker to await just the last message.
			send, config.InFlight = stream.SendOneWay, config.InFlight*config.BatchSize
		}
		result, err := send(ctx, config)
		return result.Rate, result, err
	}}
}

var natsDrainCPU = natsTrial{onlyReads: true, run: func(ctx context.Context, in *rig.Instance, stream *natsload.Stream, d time.Duration) (float64, bench.Result, error) {
	sent, err := stream.Send(ctx, backlogConfig(d))
	if err != nil {
		return 0, sent, err
	}
	return cpuPerMessage(ctx, in, func() (bench.Result, error) { return stream.Drain(ctx, sent.Messages, 1) })
}}

var natsLatency = natsTrial{run: func(ctx context.Context, _ *rig.Instance, stream *natsload.Stream, d time.Duration) (float64, bench.Result, error) {
	result, err := stream.Latency(ctx, latencyConfig(d))
	return result.Latency.P50.Seconds(), result, err
}}
