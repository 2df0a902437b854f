//go:build linux

// Package rig runs brokers for measuring: each on one core, with the load on another,
// and frozen while it waits for its turn. It needs two cores and taskset.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"github.com/apogeemq/apogee/internal/nap"
)

// ByteSize is the value of a flag, such as 10GB.
type ByteSize uint64

// UnmarshalText reads a size.
func (s *ByteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*s = ByteSize(size)
	return err
}

// Flags are those of every command that measures.
type Flags struct {
	Dir     string   `type:"existingdir" help:"Where to make the data directory, on the disk to be measured (your cache directory)."`
	MaxDisk ByteSize `default:"30GB" help:"Give up if the data outgrows this."`
}

// Rig is the machine, set up for measuring.
type Rig struct {
	// SettleWithin bounds the wait for a broker's work after a run.
	SettleWithin time.Duration

	root        string // Holds every broker's data.
	brokerCore  string
	loadCore    string
	memoryBytes uint64
}

// Use sets the machine up for measure, whose context ends if the data outgrows its
// limit. This process has one core from then on, so build and download first.
func Use(ctx context.Context, flags Flags, measure func(context.Context, *Rig) error) (err error) {
	r := &Rig{SettleWithin: 30 * time.Second}
	var info syscall.Sysinfo_t
	if err := syscall.Sysinfo(&info); err != nil {
		return fmt.Errorf("read the size of memory: %w", err)
	}
	r.memoryBytes = info.Totalram * uint64(info.Unit)
	if err := r.divideCores(ctx); err != nil {
		return err
	}
	if r.root, err = flags.MakeDir(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.root)) }()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() { abort(flags.WatchDisk(ctx, r.root)) }()
	if err = measure(ctx, r); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// MakeDir makes a fresh directory for data, which the caller removes.
func (f Flags) MakeDir() (dir string, err error) {
	// The temporary directory is often in memory, where a sync costs nothing.
	if dir = f.Dir; dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return "", fmt.Errorf("name a directory with --dir: %w", err)
		}
	}
	return os.MkdirTemp(dir, "apogee-measure-")
}

// divideCores keeps the first core for brokers, and moves this process to the last.
func (r *Rig) divideCores(ctx context.Context) error {
	status, err := statusOf(os.Getpid())
	if err != nil {
		return err
	}
	cores := status.CpusAllowedList
	if len(cores) < 2 {
		return errors.New("the broker and the load need a core each, and only one is available")
	}
	r.brokerCore, r.loadCore = fmt.Sprint(cores[0]), fmt.Sprint(cores[len(cores)-1])
	runtime.GOMAXPROCS(1)
	return pin(ctx, os.Getpid(), r.loadCore)
}

// pinned is the command that starts a program on the broker's core.
func (r *Rig) pinned() []string { return []string{"taskset", "--cpu-list", r.brokerCore} }

// pin confines every thread of a running process to the cores.
func pin(ctx context.Context, pid int, cores ...string) error {
	taskset := exec.CommandContext(ctx, "taskset", "--all-tasks", "--cpu-list", "--pid", strings.Join(cores, ","), strconv.Itoa(pid))
	if output, err := taskset.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", taskset, err, output)
	}
	return nil
}

// WatchDisk returns when ctx ends or the data outgrows its limit.
func (f Flags) WatchDisk(ctx context.Context, dir string) error {
	for {
		if err := nap.For(ctx, time.Second); err != nil {
			return err
		}
		if used := DiskUse(dir); used > uint64(f.MaxDisk) {
			return fmt.Errorf("the data has grown to %s; shorten the runs or raise --max-disk", humanize.Bytes(used))
		}
	}
}

// DiskUse counts blocks, since RocketMQ's files are sparse. Files may vanish meanwhile.
func DiskUse(dir string) (bytes uint64) {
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
