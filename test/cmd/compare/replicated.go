//go:build linux

package main

import (
	"context"

	"github.com/apogeemq/apogee/test/harness"
)

var replicatedSuite = suite{
	title: "Replicated", replicated: true, peers: []string{fsyncID}, targets: []string{"Must reach"},
	workloads: []workload{
		{
			id: "replicated-pipelined", title: "Pipelined: 4 connections × 64 in flight, 1 KiB",
			run: sendRate(pipelined), format: formatRate, targets: []target{ratioTarget{fsyncID, atLeast(2)}},
		},
		{
			id: "replicated-senders", title: "64 senders, one in flight each, 1 KiB",
			run: sendRate(senders), format: formatRate, targets: []target{ratioTarget{fsyncID, atLeast(2)}},
		},
	},
}

func (l *lab) replicated(ctx context.Context) (table, error) { return l.race(ctx, replicatedSuite) }

func (l *lab) threeVoters() system {
	return system{name: "Apogee", launch: func(ctx context.Context, dir string) (running, error) {
		g, err := harness.StartGroup(ctx, harness.GroupConfig{Dir: dir, Voters: 3, Prefix: l.pinned()})
		if err != nil {
			return running{}, err
		}
		leader, err := harness.Leader(ctx, g.Members...)
		if err != nil {
			g.Kill()
			return running{}, err
		}
		r := running{nameServer: leader.NameServer, processes: []*harness.Process{leader.Process}}
		for _, m := range g.Others(leader) {
			r.processes = append(r.processes, m.Process)
		}
		r.awake = func(ctx context.Context) error {
			_, err := harness.Leader(ctx, g.Members...)
			return err
		}
		return r, nil
	}}
}
