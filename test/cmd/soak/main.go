//go:build linux

// Soak runs one broker under steady, mixed traffic while retention deletes behind it.
// It fails if a message is lost, or if what the broker uses does not stay flat.
//
//	go -C test run ./cmd/soak
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/rig"
)

type options struct {
	Duration  time.Duration `default:"30m" help:"How long to send."`
	Rate      int           `default:"2000" help:"Messages a second, over all flows."`
	Retention time.Duration `default:"2m" help:"The broker's. The run must be several times as long."`
	Patience  time.Duration `default:"1m" help:"A message that has not come this long after it was due is lost."`
	rig.Flags
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Duration < time.Minute || o.Rate < 100 || o.Patience <= 0 {
		return errors.New("--duration must be 1m or more, --rate 100 or more, and --patience above 0")
	}
	return nil
}

func main() {
	harness.Main(new(options), kong.Name("soak"), kong.Description("Run mixed traffic for long, and check that nothing is lost or leaks."))
}

func (o *options) Run(ctx context.Context) (err error) {
	dir, err := o.MakeDir()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	broker, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir, Flags: []string{"--retention", o.Retention.String()}})
	if err != nil {
		return err
	}
	defer broker.Kill()
	log.Printf("the console is at http://%s", broker.HTTP)

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() { abort(o.WatchDisk(ctx, dir)) }()
	flows, err := openFlows(ctx, broker)
	if err != nil {
		return err
	}
	samples, err := soak(ctx, o, broker, flows)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		log.Printf("the broker's log:\n%s", broker.Logs())
	}
	accounts, lost := judgeFlows(flows)
	levels, grown := judgeSamples(samples)
	fmt.Print(accounts.String() + levels.String())
	return errors.Join(err, lost, grown)
}

// soak goes on consuming after the last send, until every message has come or is lost.
func soak(ctx context.Context, o *options, broker *harness.Apogee, flows []*flow) ([]sample, error) {
	all, ctx := errgroup.WithContext(ctx)
	consuming, stopConsuming := context.WithCancel(ctx)
	defer stopConsuming()
	end, times := time.Now().Add(o.Duration), new(latencies)
	var sending sync.WaitGroup
	for _, f := range flows {
		f.end = end
		sending.Go(func() { f.produce(ctx, f.share*float64(o.Rate), times) })
		for range membersEach {
			all.Go(func() error { return f.comeAndGo(consuming) })
		}
	}
	var samples []sample
	all.Go(func() (err error) {
		defer stopConsuming()
		outstanding := func() (open int) {
			for _, f := range flows {
				open += f.writeOff(time.Now().Add(-o.Patience))
			}
			return open
		}
		for interval := o.Duration / sampleCount; len(samples) < sampleCount; {
			if err := nap.For(ctx, time.Until(end)-interval*time.Duration(sampleCount-1-len(samples))); err != nil {
				return err
			}
			s, err := takeSample(ctx, broker, times)
			if err != nil {
				return err
			}
			samples = append(samples, s)
			log.Printf("%v; %d on their way", s, outstanding())
		}
		for sending.Wait(); err == nil && outstanding() > 0; {
			err = nap.For(ctx, time.Second)
		}
		return err
	})
	err := all.Wait()
	return samples, err
}
