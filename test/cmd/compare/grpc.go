//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load/grpcload"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

var grpcSuite = suite{
	title: "gRPC", proxied: true, peers: []string{fsyncID}, targets: []string{"Must reach"},
	workloads: []workload{
		{
			id: "grpc-send", title: "Send: 4 connections × 64 in flight, 1 KiB",
			run: grpcSendRate, format: report.Rate, targets: []target{ratioTarget{fsyncID, atLeast(3)}},
		},
		{
			id: "grpc-receive", title: "Receive 32 × 1 KiB and acknowledge each: 4 connections × 2 receives",
			run: grpcReceiveRate, format: report.Rate, targets: []target{ratioTarget{fsyncID, atLeast(3)}},
		},
		{
			id: "grpc-latency", title: "Send to receipt by a waiting consumer, median",
			run: grpcLatency, format: report.Seconds, targets: []target{ratioTarget{fsyncID, atMost(0.5)}},
		},
	},
}

func (l *lab) grpc(ctx context.Context) (report.Table, error) { return l.race(ctx, grpcSuite) }

func grpcTarget(in *rig.Instance, topic *bench.Topic) grpcload.Target {
	return grpcload.Target{Address: in.GRPC, Topic: topic.Name()}
}

func grpcSendRate(ctx context.Context, in *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	result, err := grpcTarget(in, topic).Send(ctx, limited(pipelined, bench.Limit{Duration: d}), nil)
	return result.Rate, result, err
}

func fillForGroup(ctx context.Context, in *rig.Instance, topic *bench.Topic, messages int64) (stored int64, err error) {
	if err := grpcTarget(in, topic).MakeGroup(ctx, in.Broker, rig.DefaultQueues, false); err != nil {
		return 0, err
	}
	sent, err := topic.Send(ctx, limited(pipelined, bench.Limit{Messages: messages}))
	if err != nil {
		return 0, err
	}
	return sent.Messages, in.Settle(ctx)
}

func grpcReceiveRate(ctx context.Context, in *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	const storedPerSecond = 30_000
	stored, err := fillForGroup(ctx, in, topic, 1+int64(d.Seconds()*storedPerSecond))
	if err != nil {
		return 0, bench.Result{}, err
	}
	result, err := grpcTarget(in, topic).Consume(ctx, bench.Limit{Duration: d, Messages: stored}, 0)
	return result.Rate, result, err
}

func grpcLatency(ctx context.Context, in *rig.Instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	target := grpcTarget(in, topic)
	if err := target.MakeGroup(ctx, in.Broker, rig.DefaultQueues, false); err != nil {
		return 0, bench.Result{}, err
	}
	result, err := target.Latency(ctx, latencyConfig(d))
	return result.Latency.P50.Seconds(), result, err
}

// unacknowledged measures Apogee's memory while a group holds messages. Received one
// by one they cost most, since no two share a receive's bookkeeping.
func (l *lab) unacknowledged(ctx context.Context) (report.Table, error) {
	t := report.Table{Header: []string{humanize.Comma(l.Unacknowledged) + " unacknowledged messages", "Memory outside the page cache", "After a restart", "Must reach"}}
	for _, row := range []struct {
		id, title string
		batch     int32
	}{{"unacknowledged", "Received 32 at a time", grpcload.FullBatch}, {"unacknowledged-singly", "Received one by one", 1}} {
		if !l.wantsRow(row.id) || !l.wantsSystem(apogeeID) {
			continue
		}
		held, restarted, err := l.hoard(ctx, row.batch)
		if err != nil {
			return t, fmt.Errorf("%s: %w", row.id, err)
		}
		t.Add(row.title, report.Bytes(held), report.Bytes(restarted), atMost(256e6).cell(max(held, restarted), report.Bytes))
	}
	return t, nil
}

func (l *lab) hoard(ctx context.Context, batch int32) (held, restarted float64, err error) {
	in, err := l.Start(ctx, l.Apogee())
	if err != nil {
		return 0, 0, err
	}
	defer in.Stop()
	topic, err := in.OpenKept(ctx)
	if err != nil {
		return 0, 0, err
	}
	stored, err := fillForGroup(ctx, in, topic, l.Unacknowledged)
	if err == nil {
		held, err = memoryAfterReceiving(ctx, in, topic, batch, stored)
	}
	if err == nil {
		err = in.Restart(ctx)
	}
	if err == nil {
		topic, err = in.OpenKept(ctx)
	}
	if err == nil {
		// One more receive brings the group's state back into memory.
		_, err = topic.Send(ctx, limited(pipelined, bench.Limit{Messages: 1}))
	}
	if err == nil {
		restarted, err = memoryAfterReceiving(ctx, in, topic, batch, 1)
	}
	return held, restarted, err
}

func memoryAfterReceiving(ctx context.Context, in *rig.Instance, topic *bench.Topic, batch int32, messages int64) (float64, error) {
	result, err := grpcTarget(in, topic).Hoard(ctx, bench.Limit{Duration: 30 * time.Minute, Messages: messages}, batch)
	if err == nil && result.Messages != messages {
		err = fmt.Errorf("%d messages were received, and %d were waiting", result.Messages, messages)
	}
	if err != nil {
		return 0, err
	}
	m, err := in.Memory()
	log.Printf("unacknowledged: %d received in %s", messages, report.Seconds(result.Elapsed.Seconds()))
	return float64(m.Anonymous), err
}
