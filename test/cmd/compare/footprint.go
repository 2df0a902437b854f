//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/apogeemq/apogee/test/harness"
)

// idleTime lets the work that follows a start end before memory is read.
const idleTime = 2 * time.Second

// footprint measures empty systems, one at a time, so RocketMQ has its whole
// stock heap. A small heap shows how much of its footprint is only that setting.
func (l *lab) footprint(ctx context.Context) (table, error) {
	if !l.wantsRow("footprint") {
		return table{}, nil
	}
	var systems []system
	if l.wantsSystem(apogeeID) {
		systems = append(systems, l.apogee())
	}
	if l.wantsRocketMQ() {
		systems = append(systems,
			l.rocketMQ("stock heap", harness.RocketMQConfig{Heap: gibibytes(stockHeapGiB), JVMFlags: stockJVMFlags}),
			l.rocketMQ("256 MB heap", harness.RocketMQConfig{Heap: "256m"}))
	}

	header := []string{"Empty, name server included"}
	memoryRow, startRow := []string{"Idle memory, resident"}, []string{"Start to ready"}
	var targets [2][]string
	for _, s := range systems {
		bytes, seconds, err := l.medianFootprint(ctx, s)
		if err != nil {
			return table{}, fmt.Errorf("footprint of %s: %w", s.name, err)
		}
		header = append(header, s.name)
		memoryRow, startRow = append(memoryRow, formatBytes(bytes)), append(startRow, formatSeconds(seconds))
		if !s.isJVM {
			targets[0] = []string{atMost(50e6).cell(bytes, formatBytes), atMost(30e6).cell(bytes, formatBytes)}
			targets[1] = []string{atMost(0.3).cell(seconds, formatSeconds), atMost(0.1).cell(seconds, formatSeconds)}
		}
	}
	if l.wantsSystem(apogeeID) {
		header = append(header, "Must reach", "Goal")
	}
	return table{header: header, rows: [][]string{append(memoryRow, targets[0]...), append(startRow, targets[1]...)}}, nil
}

func (l *lab) medianFootprint(ctx context.Context, s system) (bytes, seconds float64, err error) {
	var sizes, starts []float64
	for range l.Runs {
		size, start, err := l.idle(ctx, s)
		if err != nil {
			return 0, 0, err
		}
		log.Printf("footprint  %s: %s, ready in %s", s.name, formatBytes(size), formatSeconds(start))
		sizes, starts = append(sizes, size), append(starts, start)
	}
	return median(sizes), median(starts), nil
}

func (l *lab) idle(ctx context.Context, s system) (bytes, startSeconds float64, err error) {
	in, err := l.start(ctx, s)
	if err != nil {
		return 0, 0, err
	}
	defer in.stop()
	if err := sleep(ctx, idleTime); err != nil {
		return 0, 0, err
	}
	m, err := in.memory()
	return float64(m.total), in.startTook.Seconds(), err
}
