//go:build linux

// Matrix times every feature through every interface that offers it, and then varies
// one input at a time, beside each peer that can do the same with a sync before its reply.
// It needs two cores, taskset, Java and Maven.
//
//	go -C test run ./cmd/matrix
//	go -C test run ./cmd/matrix --only '^size-4MiB/(remoting|nats)/' --runs 3
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/rig"
)

type options struct {
	Only *regexp.Regexp `help:"Measure the cells whose names match. A name is row/interface/system."`
	List bool           `help:"Print the names of the cells, and measure nothing."`

	Runs     int           `default:"1" help:"Runs behind each median."`
	Duration time.Duration `default:"1.5s" help:"Length of one run."`
	WarmUp   time.Duration `default:"15s" help:"How long each JVM is warmed by sends, after it has rehearsed its features. 0 leaves both out."`
	rig.Flags
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Runs < 1 || o.Duration <= 0 || o.WarmUp < 0 {
		return errors.New("--runs and --duration must be above 0, and --warm-up not below")
	}
	if len(selectCells(o.Only)) == 0 {
		return errors.New("--only matches no cell; --list names them")
	}
	return nil
}

func main() {
	harness.Main(new(options), kong.Name("matrix"), kong.Description("Time every feature through every interface, beside the peers."))
}

// Run prints each table as soon as it has it, and the summary even if it is interrupted.
func (o *options) Run(ctx context.Context) error {
	cells := selectCells(o.Only)
	if o.List {
		for _, c := range cells {
			fmt.Println(c)
		}
		return nil
	}
	if err := fetch(ctx, cells); err != nil {
		return err
	}
	return rig.Use(ctx, o.Flags, func(ctx context.Context, r *rig.Rig) error {
		// What a broker still does after that is its own burden in the next run.
		r.SettleWithin = 3 * time.Second
		field := newField(o, r, cells)
		defer field.stop()
		fmt.Printf("- %s\n- Peers: RocketMQ %s, Kafka %s, NATS %s; %s.\n- Each figure is the median of %d × %v.\n\n",
			strings.Join(r.Describe(ctx), "\n- "), harness.RocketMQVersion, harness.KafkaVersion, harness.NATSVersion, rig.JavaVersion(ctx), o.Runs, o.Duration)

		results := results{}
		for _, s := range sections {
			for ; len(field.pending) > 0 && field.pending[0].section == s && ctx.Err() == nil; field.next() {
				c, began := field.pending[0], time.Now()
				results[c] = field.measure(ctx, c)
				log.Printf("%-36s %10s  (took %.1f s) %s", c, results[c].text(c), time.Since(began).Seconds(), results[c].remark)
			}
			fmt.Print(results.table(s))
		}
		fmt.Print(results.summary())
		return results.failures()
	})
}
