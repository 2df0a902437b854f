//go:build linux

// Compare runs Apogee and Apache RocketMQ side by side on loopback, and prints
// the tables of docs/performance.md. It needs two cores, taskset, Java and Maven.
//
//	go -C test run ./cmd/compare
//	go -C test run ./cmd/compare --systems apogee --rows pipelined --runs 1
//
// Only one broker runs at a time, pinned to one core, while this process loads
// it from another. Disks drift, so only figures of the same run can be compared.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

type options struct {
	Rows    []string `enum:"${rows}" default:"${rows}" help:"What to measure, of: ${enum}."`
	Systems []string `enum:"${systems}" default:"${systems}" help:"Whom to measure, of: ${enum}."`

	Runs     int           `default:"3" help:"Runs behind each median."`
	Duration time.Duration `default:"4s" help:"Length of one run."`
	WarmUp   time.Duration `default:"40s" help:"How long each JVM is warmed on the selected rows."`
	Sustain  time.Duration `default:"60s" help:"Length of the sustained run."`
	Stored   byteSize      `default:"10GB" help:"Backlog behind the memory and restart figures."`
	Timers   int64         `default:"10000000" help:"Pending timers in the timers row."`
	Burst    int64         `default:"1000000" help:"Timers due at one instant in the burst row."`

	Unacknowledged int64 `default:"1000000" help:"Messages that a group holds in the unacknowledged rows."`

	Dir     string   `type:"existingdir" default:"${dir}" help:"Where to make the data directory, on the disk to be measured."`
	MaxDisk byteSize `default:"30GB" help:"Give up if the data outgrows this."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Runs < 1 || o.Duration <= 0 || o.Sustain <= 0 || o.WarmUp < 0 || o.Stored == 0 || o.Timers < 1 || o.Burst < 1 || o.Unacknowledged < 1 {
		return errors.New("--runs, --duration, --sustain, --stored, --timers, --burst and --unacknowledged must be above 0, and --warm-up not below")
	}
	return nil
}

func (o *options) wantsRow(id string) bool    { return slices.Contains(o.Rows, id) }
func (o *options) wantsSystem(id string) bool { return slices.Contains(o.Systems, id) }

type byteSize uint64

// UnmarshalText reads a size such as 10GB.
func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	*s = byteSize(size)
	return err
}

func main() {
	log.SetFlags(log.Ltime)
	// The temporary directory is often in memory, where a sync costs nothing.
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = "."
	}
	var o options
	cli := kong.Parse(&o, kong.Name("compare"), kong.Description("Measure Apogee beside Apache RocketMQ."), kong.Vars{
		"rows": "pipelined,senders,single,batch,drain,latency,tag-filter,sql-filter,lateness,timed,transactions," +
			"signed,replicated-pipelined,replicated-senders,grpc-send,grpc-receive,grpc-latency," + kafkaRowIDs + "," +
			"footprint,sustained,queues,backlog,timers,burst,unacknowledged,unacknowledged-singly",
		"systems": apogeeID + "," + fsyncID + "," + noFsyncID,
		"dir":     dir,
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = compare(ctx, &o, os.Stdout)
	stop()
	cli.FatalIfErrorf(err)
}

// compare prints each table as soon as it has it, so that a failure loses little.
func compare(ctx context.Context, o *options, out io.Writer) (err error) {
	l, err := openLab(ctx, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.close()) }()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() { abort(l.watchDisk(ctx)) }()

	fmt.Fprintln(out, l.describe(ctx))
	for _, section := range []func(context.Context) (table, error){l.speed, l.features, l.signed, l.replicated, l.grpc, l.kafka, l.footprint, l.growth, l.holding, l.unacknowledged} {
		t, err := section(ctx)
		fmt.Fprint(out, t)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
