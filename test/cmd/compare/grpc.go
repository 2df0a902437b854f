//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/harness"
)

var grpcSuite = suite{
	title: "gRPC", proxied: true, peers: []string{fsyncID}, targets: []string{"Must reach"},
	workloads: []workload{
		{
			id: "grpc-send", title: "Send: 4 connections × 64 in flight, 1 KiB",
			run: grpcSendRate, format: formatRate, targets: []target{ratioTarget{fsyncID, atLeast(3)}},
		},
		{
			id: "grpc-receive", title: "Receive 32 × 1 KiB and acknowledge each: 4 connections × 2 receives",
			run: grpcReceiveRate, format: formatRate, targets: []target{ratioTarget{fsyncID, atLeast(3)}},
		},
		{
			id: "grpc-latency", title: "Send to receipt by a waiting consumer, median",
			run: grpcLatency, format: formatSeconds, targets: []target{ratioTarget{fsyncID, atMost(0.5)}},
		},
	},
}

func (l *lab) grpc(ctx context.Context) (table, error) { return l.race(ctx, grpcSuite) }

func (l *lab) proxiedRocketMQ(variant string, config harness.RocketMQConfig) system {
	return system{name: "RocketMQ with proxy, " + variant, isJVM: true, launch: func(ctx context.Context, dir string) (running, error) {
		config.Dir, config.Prefix = dir, l.pinned()
		r, grpc, err := harness.StartRocketMQWithProxy(ctx, config)
		if err != nil {
			return running{}, err
		}
		return running{nameServer: r.NameServer, broker: r.Broker, grpc: grpc, processes: []*harness.Process{r.BrokerProcess, r.NameServerProcess}}, nil
	}}
}

// unacknowledged measures Apogee's memory while a group holds messages. Received one
// by one they cost most, since no two share a receive's bookkeeping.
func (l *lab) unacknowledged(ctx context.Context) (table, error) {
	t := table{header: []string{humanize.Comma(l.Unacknowledged) + " unacknowledged messages", "Memory outside the page cache", "After a restart", "Must reach"}}
	for _, row := range []struct {
		id, title string
		batch     int32
	}{{"unacknowledged", "Received 32 at a time", fullBatch}, {"unacknowledged-singly", "Received one by one", 1}} {
		if !l.wantsRow(row.id) || !l.wantsSystem(apogeeID) {
			continue
		}
		held, restarted, err := l.hoard(ctx, row.batch)
		if err != nil {
			return t, fmt.Errorf("%s: %w", row.id, err)
		}
		t.add(row.title, formatBytes(held), formatBytes(restarted), atMost(256e6).cell(max(held, restarted), formatBytes))
	}
	return t, nil
}

func (l *lab) hoard(ctx context.Context, batch int32) (held, restarted float64, err error) {
	in, err := l.start(ctx, l.apogee())
	if err != nil {
		return 0, 0, err
	}
	defer in.stop()
	topic, err := in.openKept(ctx)
	if err != nil {
		return 0, 0, err
	}
	stored, err := fillForGroup(ctx, in, topic, l.Unacknowledged)
	if err == nil {
		held, err = in.memoryAfterReceiving(ctx, topic, batch, stored)
	}
	if err == nil {
		err = in.restart(ctx)
	}
	if err == nil {
		topic, err = in.openKept(ctx)
	}
	if err == nil {
		// One more receive brings the group's state back into memory.
		_, err = topic.Send(ctx, limited(pipelined, bench.Limit{Messages: 1}))
	}
	if err == nil {
		restarted, err = in.memoryAfterReceiving(ctx, topic, batch, 1)
	}
	return held, restarted, err
}

func (in *instance) memoryAfterReceiving(ctx context.Context, topic *bench.Topic, batch int32, messages int64) (float64, error) {
	const patience, receivesSideBySide = 30 * time.Minute, 32
	run := grpcRun{pb.ClientType_SIMPLE_CONSUMER, grpcConnections, receivesSideBySide, bench.Limit{Duration: patience, Messages: messages}}
	result, err := run.repeat(ctx, in, topic, func(ctx context.Context, c *grpcClient, t *tally) error {
		began := time.Now()
		got, err := c.receive(ctx, batch)
		return t.note(len(got), began, err)
	})
	if err == nil && result.Messages != messages {
		err = fmt.Errorf("%d messages were received, and %d were waiting", result.Messages, messages)
	}
	if err != nil {
		return 0, err
	}
	m, err := in.memory()
	log.Printf("unacknowledged: %d received in %s", messages, formatSeconds(result.Elapsed.Seconds()))
	return float64(m.anonymous), err
}
