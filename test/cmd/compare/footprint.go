//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

// idleTime lets the work that follows a start end before memory is read.
const idleTime = 2 * time.Second

// footprint measures empty systems, one at a time, so RocketMQ has its whole
// stock heap. A small heap shows how much of its footprint is only that setting.
func (l *lab) footprint(ctx context.Context) (report.Table, error) {
	if !l.wantsRow("footprint") {
		return report.Table{}, nil
	}
	var systems []rig.System
	if l.wantsSystem(apogeeID) {
		systems = append(systems, l.Apogee())
	}
	if l.wantsRocketMQ() {
		systems = append(systems,
			l.RocketMQ("stock heap", harness.RocketMQConfig{Heap: rig.StockHeap, JVMFlags: rig.StockJVMFlags}),
			l.RocketMQ("256 MB heap", harness.RocketMQConfig{Heap: "256m"}))
	}

	header := []string{"Empty, name server included"}
	memoryRow, startRow := []string{"Idle memory, resident"}, []string{"Start to ready"}
	var targets [2][]string
	for _, s := range systems {
		bytes, seconds, err := l.medianFootprint(ctx, s)
		if err != nil {
			return report.Table{}, fmt.Errorf("footprint of %s: %w", s.Name, err)
		}
		header = append(header, s.Name)
		memoryRow, startRow = append(memoryRow, report.Bytes(bytes)), append(startRow, report.Seconds(seconds))
		if !s.IsJVM {
			targets[0] = []string{atMost(50e6).cell(bytes, report.Bytes), atMost(30e6).cell(bytes, report.Bytes)}
			targets[1] = []string{atMost(0.3).cell(seconds, report.Seconds), atMost(0.1).cell(seconds, report.Seconds)}
		}
	}
	if l.wantsSystem(apogeeID) {
		header = append(header, "Must reach", "Goal")
	}
	return report.Table{Header: header, Rows: [][]string{append(memoryRow, targets[0]...), append(startRow, targets[1]...)}}, nil
}

func (l *lab) medianFootprint(ctx context.Context, s rig.System) (bytes, seconds float64, err error) {
	var sizes, starts []float64
	for range l.Runs {
		size, start, err := l.idle(ctx, s)
		if err != nil {
			return 0, 0, err
		}
		log.Printf("footprint  %s: %s, ready in %s", s.Name, report.Bytes(size), report.Seconds(start))
		sizes, starts = append(sizes, size), append(starts, start)
	}
	return report.Median(sizes), report.Median(starts), nil
}

func (l *lab) idle(ctx context.Context, s rig.System) (bytes, startSeconds float64, err error) {
	in, err := l.Start(ctx, s)
	if err != nil {
		return 0, 0, err
	}
	defer in.Stop()
	if err := nap.For(ctx, idleTime); err != nil {
		return 0, 0, err
	}
	m, err := in.Memory()
	return float64(m.Total), in.StartTook.Seconds(), err
}
