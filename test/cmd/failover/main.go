//go:build linux

// Failover shows what clients see when a group of three voters loses its leader, and
// prints the table of docs/failover.md. The Java clients need a JDK and Maven.
//
//	go -C test run ./cmd/failover
//	go -C test run ./cmd/failover --clients bare,apogee --routes plain --runs 10
//
// The fault comes soon after the clients have started, and so just after stock
// clients have read their routes. That is near their worst case.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/rig"
)

type options struct {
	Faults  []string `enum:"${faults}" default:"${faults}" help:"What befalls the leader, of: ${enum}."`
	Routes  []string `enum:"${routes}" default:"${routes}" help:"What routes offer, of: ${enum}."`
	Clients []string `enum:"${clients}" default:"${clients}" help:"Who watches, of: ${enum}."`
	Runs    int      `default:"1" help:"Runs behind each row, which shows the worst."`
	Dir     string   `type:"existingdir" help:"Where to make the data directories, on the disk to be measured (your cache directory)."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Runs < 1 {
		return errors.New("--runs must be above 0")
	}
	return nil
}

func main() {
	harness.Main(new(options), kong.Name("failover"), kong.Description("Measure what clients see when the leader goes."), kong.Vars{
		"faults": "kill,restart,freeze,stop", "routes": "plain,spare,shared", "clients": "bare,apogee,go,java4,java5",
	})
}

func (o *options) Run(ctx context.Context) (err error) {
	if _, err := harness.Binary(); err != nil {
		return err
	}
	root, err := rig.Flags{Dir: o.Dir}.MakeDir()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	fmt.Println("| Leader | Routes | Client | Longest gap in sends | Failed sends | Longest gap in a queue's deliveries | Repeats |")
	fmt.Println("| --- | --- | --- | --- | --- | --- | --- |")
	for _, routes := range o.Routes {
		for _, fault := range o.Faults {
			worst := make([]outcome, len(o.Clients))
			for range o.Runs {
				outcomes, err := trial{o, root, fault, routes}.run(ctx)
				if err != nil {
					return fmt.Errorf("%s with %s routes: %w", fault, routes, err)
				}
				for i, seen := range outcomes {
					log.Printf("%s, %s, %s: %s", fault, routes, o.Clients[i], seen)
					worst[i] = worst[i].worse(seen)
				}
			}
			for i, seen := range worst {
				fmt.Printf("| %s | %s | %s | %s |\n", fault, routes, o.Clients[i], seen)
			}
		}
	}
	return nil
}

// outcome is what one kind of client has seen.
type outcome struct {
	sendGap, deliveryGap time.Duration
	failed, repeats      int
}

func (a outcome) worse(b outcome) outcome {
	return outcome{max(a.sendGap, b.sendGap), max(a.deliveryGap, b.deliveryGap), max(a.failed, b.failed), max(a.repeats, b.repeats)}
}

func (a outcome) String() string {
	deliveries := "– | –"
	if a.deliveryGap > 0 {
		deliveries = fmt.Sprintf("%.2f s | %d", a.deliveryGap.Seconds(), a.repeats)
	}
	return fmt.Sprintf("%.2f s | %d | %s", a.sendGap.Seconds(), a.failed, deliveries)
}
