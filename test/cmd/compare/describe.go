//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/apogeemq/apogee/test/harness"
)

const unknown = "unknown"

// describe lists the versions, the hardware and the method.
func (l *lab) describe(ctx context.Context) string {
	lines := []string{fmt.Sprintf("Machine: %s, %d cores, %s of memory, Linux %s, %s; measured on %s.",
		processorName(), runtime.NumCPU(), humanize.IBytes(l.memoryBytes), firstLine(ctx, "uname", "-r"),
		firstLine(ctx, "findmnt", "--noheadings", "--output", "FSTYPE", "--target", l.root), time.Now().Format(time.DateOnly))}
	if l.wantsSystem(apogeeID) {
		lines = append(lines, fmt.Sprintf("Apogee: commit %s, %s, default settings.",
			firstLine(ctx, "git", "describe", "--always", "--dirty"), runtime.Version()))
	}
	if l.wantsRocketMQ() {
		lines = append(lines, fmt.Sprintf(
			"Apache RocketMQ %s: %s, its start script's JVM flags; under load a heap of %s, warmed for %v on two cores.",
			harness.RocketMQVersion, firstLine(ctx, "java", "--version"), l.sharedHeap(), l.WarmUp))
	}
	if l.wantsSystem(fsyncID) && slices.ContainsFunc(featureSuite.workloads, func(w workload) bool { return l.wantsRow(w.id) }) {
		lines = append(lines, "For filters, timers and transactions RocketMQ starts afresh, with SQL filters on, and its periodic work on transactions put off.")
	}
	if slices.ContainsFunc(replicatedSuite.workloads, func(w workload) bool { return l.wantsRow(w.id) }) {
		lines = append(lines, "Replicated: three voters of Apogee, against RocketMQ's synchronous master and slave, both with fsync. A group shares the broker's core and one disk.")
	}
	lines = append(lines, fmt.Sprintf(
		"Method: broker on one core, load on another, %d queues; each figure is the median of %d × %v, with the systems taking turns.",
		defaultQueues, l.Runs, l.Duration))
	return "- " + strings.Join(lines, "\n- ") + "\n"
}

func processorName() string {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return unknown
	}
	processors, err := proc.CPUInfo()
	if err != nil || len(processors) == 0 {
		return unknown
	}
	return processors[0].ModelName
}

func firstLine(ctx context.Context, tool string, args ...string) string {
	output, err := exec.CommandContext(ctx, tool, args...).Output()
	if err != nil {
		return unknown
	}
	line, _, _ := strings.Cut(string(output), "\n")
	return line
}
