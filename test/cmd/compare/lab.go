//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/apogeemq/apogee/test/harness"
)

// lab is the machine, set up for measuring.
type lab struct {
	*options
	root        string // Holds every broker's data.
	brokerCore  string
	loadCore    string
	memoryBytes uint64
}

func openLab(ctx context.Context, o *options) (*lab, error) {
	l := &lab{options: o}
	// Build and download first: with every core, and outside any timed start.
	if o.wantsSystem(apogeeID) {
		if _, err := harness.Binary(); err != nil {
			return nil, err
		}
	}
	if o.wantsRocketMQ() {
		if _, err := harness.RocketMQClasspath(ctx); err != nil {
			return nil, err
		}
	}
	if o.wantsSystem(fsyncID) && slices.ContainsFunc(grpcSuite.workloads, func(w workload) bool { return o.wantsRow(w.id) }) {
		if _, err := harness.RocketMQProxyClasspath(ctx); err != nil {
			return nil, err
		}
	}
	var info syscall.Sysinfo_t
	if err := syscall.Sysinfo(&info); err != nil {
		return nil, fmt.Errorf("read the size of memory: %w", err)
	}
	l.memoryBytes = info.Totalram * uint64(info.Unit)
	if err := l.divideCores(ctx); err != nil {
		return nil, err
	}
	var err error
	l.root, err = os.MkdirTemp(o.Dir, "apogee-compare-")
	return l, err
}

func (l *lab) close() error { return os.RemoveAll(l.root) }

// divideCores keeps the first core for brokers, and moves this process to the last.
func (l *lab) divideCores(ctx context.Context) error {
	status, err := statusOf(os.Getpid())
	if err != nil {
		return err
	}
	cores := status.CpusAllowedList
	if len(cores) < 2 {
		return errors.New("the broker and the load need a core each, and only one is available")
	}
	l.brokerCore, l.loadCore = fmt.Sprint(cores[0]), fmt.Sprint(cores[len(cores)-1])
	runtime.GOMAXPROCS(1)
	return pin(ctx, os.Getpid(), l.loadCore)
}

// pinned is the command that starts a program on the broker's core.
func (l *lab) pinned() []string { return []string{"taskset", "--cpu-list", l.brokerCore} }

// pin confines every thread of a running process to the cores.
func pin(ctx context.Context, pid int, cores ...string) error {
	taskset := exec.CommandContext(ctx, "taskset", "--all-tasks", "--cpu-list", "--pid", strings.Join(cores, ","), strconv.Itoa(pid))
	if output, err := taskset.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", taskset, err, output)
	}
	return nil
}

// watchDisk returns when ctx ends or the data outgrows its limit.
func (l *lab) watchDisk(ctx context.Context) error {
	for {
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		if used := diskUse(l.root); used > uint64(l.MaxDisk) {
			return fmt.Errorf("the data has grown to %s; shorten the runs or raise --max-disk", humanize.Bytes(used))
		}
	}
}

// diskUse counts blocks, since RocketMQ's files are sparse. Files may vanish meanwhile.
func diskUse(dir string) (bytes uint64) {
	const blockSize = 512
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			bytes += uint64(stat.Blocks) * blockSize
		}
		return nil
	})
	return bytes
}

func statusOf(pid int) (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
