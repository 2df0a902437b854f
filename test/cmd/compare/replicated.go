//go:build linux

package main

import (
	"context"

	"github.com/apogeemq/apogee/test/report"
)

var replicatedSuite = suite{
	title: "Replicated", replicated: true, peers: []string{fsyncID}, targets: []string{"Must reach"},
	workloads: []workload{
		{
			id: "replicated-pipelined", title: "Pipelined: 4 connections × 64 in flight, 1 KiB",
			run: sendRate(pipelined), format: report.Rate, targets: []target{ratioTarget{fsyncID, atLeast(2)}},
		},
		{
			id: "replicated-senders", title: "64 senders, one in flight each, 1 KiB",
			run: sendRate(senders), format: report.Rate, targets: []target{ratioTarget{fsyncID, atLeast(2)}},
		},
	},
}

func (l *lab) replicated(ctx context.Context) (report.Table, error) {
	return l.race(ctx, replicatedSuite)
}
