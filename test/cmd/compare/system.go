//go:build linux

package main

import (
	"context"
	"fmt"
	"os"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
)

// What --systems calls them.
const (
	apogeeID  = "apogee"
	fsyncID   = "fsync"
	noFsyncID = "no-fsync"
)

const stockHeapGiB = 8

// stockJVMFlags are those of RocketMQ's runbroker.sh, less the heap and the GC log.
var stockJVMFlags = []string{
	"-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30",
	"-XX:SoftRefLRUPolicyMSPerMB=0", "-XX:-OmitStackTraceInFastThrow", "-XX:+AlwaysPreTouch",
	"-XX:MaxDirectMemorySize=15g", "-XX:-UseLargePages",
}

func (o *options) wantsRocketMQ() bool { return o.wantsSystem(fsyncID) || o.wantsSystem(noFsyncID) }

// system is one way to run a broker.
type system struct {
	name   string
	isJVM  bool
	access bench.Access
	// launch starts it on a directory and waits until it is ready.
	launch func(ctx context.Context, dir string) (running, error)
}

// running is what a launch leaves.
type running struct {
	nameServer string
	broker     string             // Not set for a group.
	grpc       string             // Set where it is served.
	kafka      string             // Likewise.
	processes  []*harness.Process // The broker's comes first.
	// awake, if set, waits until a group that has been frozen serves again.
	awake func(context.Context) error
}

func (l *lab) apogee(flags ...string) system {
	return system{name: "Apogee", launch: func(ctx context.Context, dir string) (running, error) {
		a, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir, Flags: flags, Prefix: l.pinned()})
		if err != nil {
			return running{}, err
		}
		return running{nameServer: a.NameServer, broker: a.Broker, grpc: a.GRPC, processes: []*harness.Process{a.Process}}, nil
	}}
}

func (l *lab) rocketMQ(variant string, config harness.RocketMQConfig) system {
	return system{name: "RocketMQ, " + variant, isJVM: true, launch: func(ctx context.Context, dir string) (running, error) {
		config.Dir, config.Prefix = dir, l.pinned()
		r, err := harness.StartRocketMQ(ctx, config)
		if err != nil {
			return running{}, err
		}
		processes := []*harness.Process{r.BrokerProcess, r.NameServerProcess}
		if config.SyncSlave {
			return running{nameServer: r.NameServer, processes: append(processes, r.SlaveProcess), awake: r.AwaitSlave}, nil
		}
		return running{nameServer: r.NameServer, broker: r.Broker, processes: processes}, nil
	}}
}

// sharedHeap is the stock heap, cut so that two JVMs leave two thirds of memory
// to the page cache, on which RocketMQ depends more than on its heap.
func (l *lab) sharedHeap() string {
	const gibibyte = 1 << 30
	return gibibytes(min(max((l.memoryBytes/6+gibibyte/2)/gibibyte, 1), stockHeapGiB))
}

func gibibytes(n uint64) string { return fmt.Sprintf("%dg", n) }

// start runs s on a fresh directory. The caller stops it.
func (l *lab) start(ctx context.Context, s system) (*instance, error) {
	dir, err := os.MkdirTemp(l.root, "broker-")
	if err != nil {
		return nil, err
	}
	in := &instance{system: s, dir: dir}
	if err := in.restart(ctx); err != nil {
		return nil, err
	}
	return in, nil
}
