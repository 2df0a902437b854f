//go:build linux

package rig

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
)

// StockHeap is what RocketMQ's start script gives a broker.
const StockHeap = "8g"

// StockJVMFlags are those of RocketMQ's runbroker.sh, less the heap and the GC log.
var StockJVMFlags = []string{
	"-XX:G1HeapRegionSize=16m", "-XX:G1ReservePercent=25", "-XX:InitiatingHeapOccupancyPercent=30",
	"-XX:SoftRefLRUPolicyMSPerMB=0", "-XX:-OmitStackTraceInFastThrow", "-XX:+AlwaysPreTouch",
	"-XX:MaxDirectMemorySize=15g", "-XX:-UseLargePages",
}

// FeatureSettings turn RocketMQ's SQL filters on, and put off its periodic work on transactions.
var FeatureSettings = map[string]string{
	"enablePropertyFilter": "true",
	// Or it would scan and rewrite the half messages of one run during later ones.
	"transactionCheckInterval": fmt.Sprint((24 * time.Hour).Milliseconds()),
	// Once this long has passed since the last commit, a thread of 5.5.1 spins for
	// good. Under load its batches go out by size, whatever the interval.
	"transactionOpBatchInterval": fmt.Sprint((24 * time.Hour).Milliseconds()),
}

// System is one way to run a broker.
type System struct {
	Name   string
	IsJVM  bool
	Access bench.Access
	// UnsyncedNATS says that it is NATS with its default of no fsync.
	UnsyncedNATS bool
	// Launch starts it on a directory and waits until it is ready.
	Launch func(ctx context.Context, dir string) (Running, error)
}

// Running is what a launch leaves. An address is set where it is served, and in a group it is the leader's.
type Running struct {
	NameServer, Broker, GRPC, Kafka, SecuredKafka, HTTP, NATS string

	Processes []*harness.Process // The broker's comes first.
	// Awake, if set, waits until a system that has been frozen serves again.
	Awake func(context.Context) error
}

// Apogee is one broker.
func (r *Rig) Apogee(flags ...string) System {
	return System{Name: "Apogee", Launch: func(ctx context.Context, dir string) (Running, error) {
		a, err := harness.StartApogee(ctx, harness.ApogeeConfig{DataDir: dir, Flags: flags, Prefix: r.pinned()})
		if err != nil {
			return Running{}, err
		}
		return runningOf(a), nil
	}}
}

func runningOf(a *harness.Apogee) Running {
	return Running{NameServer: a.NameServer, Broker: a.Broker, GRPC: a.GRPC, Kafka: a.Kafka, SecuredKafka: a.Kafka, HTTP: a.HTTP, Processes: []*harness.Process{a.Process}}
}

// ThreeVoters is a group of Apogee, which shares the broker's core.
func (r *Rig) ThreeVoters() System {
	return System{Name: "Apogee", Launch: func(ctx context.Context, dir string) (Running, error) {
		g, err := harness.StartGroup(ctx, harness.GroupConfig{Dir: dir, Voters: 3, Prefix: r.pinned()})
		if err != nil {
			return Running{}, err
		}
		leader, err := harness.Leader(ctx, g.Members...)
		if err != nil {
			g.Kill()
			return Running{}, err
		}
		running := runningOf(leader.Apogee)
		for _, m := range g.Others(leader) {
			running.Processes = append(running.Processes, m.Process)
		}
		running.Awake = func(ctx context.Context) error {
			_, err := harness.Leader(ctx, g.Members...)
			return err
		}
		return running, nil
	}}
}

// RocketMQ is a name server and a broker, with a slave if config says so.
func (r *Rig) RocketMQ(variant string, config harness.RocketMQConfig) System {
	return System{Name: "RocketMQ, " + variant, IsJVM: true, Launch: func(ctx context.Context, dir string) (Running, error) {
		config.Dir, config.Prefix = dir, r.pinned()
		mq, err := harness.StartRocketMQ(ctx, config)
		if err != nil {
			return Running{}, err
		}
		return runningOfRocketMQ(mq, ""), nil
	}}
}

// ProxiedRocketMQ is RocketMQ with its gRPC proxy.
func (r *Rig) ProxiedRocketMQ(variant string, config harness.RocketMQConfig) System {
	return System{Name: "RocketMQ with proxy, " + variant, IsJVM: true, Launch: func(ctx context.Context, dir string) (Running, error) {
		config.Dir, config.Prefix = dir, r.pinned()
		mq, proxy, err := harness.StartRocketMQWithProxy(ctx, config)
		if err != nil {
			return Running{}, err
		}
		return runningOfRocketMQ(mq, proxy), nil
	}}
}

func runningOfRocketMQ(mq *harness.RocketMQ, proxy string) Running {
	running := Running{NameServer: mq.NameServer, Broker: mq.Broker, GRPC: proxy, Processes: []*harness.Process{mq.BrokerProcess, mq.NameServerProcess}}
	if mq.SlaveProcess != nil {
		running.Processes, running.Awake = append(running.Processes, mq.SlaveProcess), mq.AwaitSlave
	}
	return running
}

// NATS is JetStream, on as many servers as config says.
func (r *Rig) NATS(variant string, config harness.NATSConfig) System {
	return System{Name: "NATS, " + variant, UnsyncedNATS: !config.Sync, Launch: func(ctx context.Context, dir string) (Running, error) {
		config.Dir, config.Prefix = dir, r.pinned()
		address, processes, err := harness.StartNATS(ctx, config)
		return Running{NATS: address, Processes: processes}, err
	}}
}

// SharedHeap is the stock heap, cut so that two JVMs leave two thirds of memory
// to the page cache, on which RocketMQ depends more than on its heap.
func (r *Rig) SharedHeap() string {
	const gibibyte, stock = 1 << 30, 8
	return fmt.Sprintf("%dg", min(max((r.memoryBytes/6+gibibyte/2)/gibibyte, 1), stock))
}

// Start runs s on a fresh directory. The caller stops it.
func (r *Rig) Start(ctx context.Context, s System) (*Instance, error) {
	dir, err := os.MkdirTemp(r.root, "broker-")
	if err != nil {
		return nil, err
	}
	in := &Instance{System: s, dir: dir, settleWithin: r.SettleWithin}
	if err := in.Restart(ctx); err != nil {
		return nil, err
	}
	return in, nil
}
