// Command clientbench compares package client with Apache's Go client against one server.
//
//	go run ./cmd/clientbench [--only send] [--name-server 127.0.0.1:9876]
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"text/tabwriter"

	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/apogeemq/apogee/test/harness"
)

type command struct {
	NameServer string         `help:"Use this running server, and not a new Apogee."`
	Only       *regexp.Regexp `help:"Run the rows whose names match."`
	Rounds     int            `default:"3" help:"Runs of each row, by turns. The median by rate is shown."`
	Scale      float64        `default:"1" help:"Multiplies the number of messages."`
	Profile    string         `type:"path" help:"Write a CPU profile of this process here."`
}

// row is one workload, written for each client.
type row struct {
	name         string
	size, count  int // Of its messages.
	ours, apache func(context.Context, *trial) error
}

// rows is filled by the files that hold the workloads.
var rows []row

func main() {
	rlog.SetLogLevel("fatal")
	harness.Main(new(command))
}

func (c *command) Run(ctx context.Context) error {
	if c.Rounds < 1 || c.Scale <= 0 {
		return errors.New("--rounds and --scale must be above zero")
	}
	if c.Profile != "" {
		file, err := os.Create(c.Profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "per message\tours msg/s\tApache\tratio\tours allocs\tApache\tours bytes\tApache\tours CPU µs\tApache\tserver's for ours\tApache")
	for _, r := range rows {
		if c.Only != nil && !c.Only.MatchString(r.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "running", r.name)
		ours, apache, err := c.compare(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.1f\t%.1f\t%.1f\t%.0f\t%.0f\t%.1f\t%.1f\t%.1f\t%.1f\n", r.name, ours.rate, apache.rate, ours.rate/apache.rate,
			ours.allocs, apache.allocs, ours.bytes, apache.bytes, ours.cpu, apache.cpu, ours.serverCPU, apache.serverCPU)
	}
	return table.Flush()
}

// compare gives each row a server of its own, which bounds the disk that a run needs.
func (c *command) compare(ctx context.Context, r row) (ours, apache result, err error) {
	nameServer, pid := c.NameServer, 0
	if nameServer == "" {
		dir, err := os.MkdirTemp("", "clientbench")
		if err != nil {
			return ours, apache, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		server, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir})
		if err != nil {
			return ours, apache, err
		}
		defer server.Kill()
		nameServer, pid = server.NameServer, server.PID()
	}
	var results [2][]result
	for range c.Rounds {
		for i, work := range []func(context.Context, *trial) error{r.ours, r.apache} {
			t := newTrial(nameServer, r.size, max(1, int(float64(r.count)*c.Scale)))
			t.serverPID = pid
			if err := work(ctx, t); err != nil {
				return ours, apache, err
			}
			results[i] = append(results[i], t.result)
		}
	}
	return median(results[0]), median(results[1]), nil
}

func median(results []result) result {
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.rate, b.rate) })
	return results[len(results)/2]
}
