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
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

type options struct {
	Rows    []string `enum:"${rows}" default:"${rows}" help:"What to measure, of: ${enum}."`
	Systems []string `enum:"${systems}" default:"${systems}" help:"Whom to measure, of: ${enum}."`

	Runs     int           `default:"3" help:"Runs behind each median."`
	Duration time.Duration `default:"4s" help:"Length of one run."`
	WarmUp   time.Duration `default:"40s" help:"How long each JVM is warmed on the selected rows."`
	Sustain  time.Duration `default:"60s" help:"Length of the sustained run."`
	Stored   rig.ByteSize  `default:"10GB" help:"Backlog behind the memory and restart figures."`
	Timers   int64         `default:"10000000" help:"Pending timers in the timers row."`
	Burst    int64         `default:"1000000" help:"Timers due at one instant in the burst row."`

	Unacknowledged int64 `default:"1000000" help:"Messages that a group holds in the unacknowledged rows."`

	rig.Flags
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

func main() {
	harness.Main(new(options), kong.Name("compare"), kong.Description("Measure Apogee beside Apache RocketMQ."), kong.Vars{
		"rows": "pipelined,senders,single,batch,drain,latency,tag-filter,sql-filter,lateness,timed,transactions," +
			"signed,replicated-pipelined,replicated-senders,grpc-send,grpc-receive,grpc-latency," + kafkaRowIDs + "," +
			"footprint,sustained,queues,backlog,cold-drain,timers,burst,unacknowledged,unacknowledged-singly",
		"systems": strings.Join([]string{apogeeID, fsyncID, noFsyncID, natsFsyncID, natsNoFsyncID}, ","),
	})
}

// lab is a rig, and what is to be measured on it.
type lab struct {
	*options
	*rig.Rig
}

// Run prints each table as soon as it has it, so that a failure loses little.
func (o *options) Run(ctx context.Context) error {
	if err := o.fetch(ctx); err != nil {
		return err
	}
	return rig.Use(ctx, o.Flags, func(ctx context.Context, r *rig.Rig) error {
		l := &lab{o, r}
		fmt.Println(l.describe(ctx))
		for _, section := range []func(context.Context) (report.Table, error){l.speed, l.features, l.signed, l.replicated, l.grpc, l.kafka, l.footprint, l.growth, l.holding, l.unacknowledged} {
			t, err := section(ctx)
			if fmt.Print(t); err != nil {
				return err
			}
		}
		return nil
	})
}
