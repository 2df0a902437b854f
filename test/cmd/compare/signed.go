//go:build linux

package main

import (
	"context"

	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

var signedSuite = suite{
	title: "Signed, with access control on", signed: true, peers: []string{fsyncID, noFsyncID}, targets: []string{"Must reach"},
	settings: rig.SignedSettings,
	workloads: []workload{{
		id: "signed", title: "Pipelined: 4 connections × 64 in flight, 1 KiB",
		run: sendRate(pipelined), format: report.Rate, targets: []target{ratioTarget{fsyncID, atLeast(3)}},
	}},
}

func (l *lab) signed(ctx context.Context) (report.Table, error) { return l.race(ctx, signedSuite) }
