//go:build linux

package rig

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
)

const unknown = "unknown"

// Describe names the machine and the build, in a sentence each.
func (r *Rig) Describe(ctx context.Context) []string {
	return []string{
		fmt.Sprintf("Machine: %s, %d cores, %s of memory, Linux %s, %s; measured on %s.",
			processorName(), runtime.NumCPU(), humanize.IBytes(r.memoryBytes), firstLine(ctx, "uname", "-r"),
			firstLine(ctx, "findmnt", "--noheadings", "--output", "FSTYPE", "--target", r.root), time.Now().Format(time.DateOnly)),
		fmt.Sprintf("Apogee: commit %s, %s, default settings.", firstLine(ctx, "git", "describe", "--always", "--dirty"), runtime.Version()),
	}
}

// JavaVersion names the JVM that runs the peers.
func JavaVersion(ctx context.Context) string { return firstLine(ctx, "java", "--version") }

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
