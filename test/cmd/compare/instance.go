//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	defaultQueues = 16
	startTimeout  = 2 * time.Minute
)

// instance is a system that has been started on its data directory.
type instance struct {
	system
	running
	dir       string
	startTook time.Duration // From the latest launch until it was ready.
}

// restart kills what runs and launches it again on the same data.
func (in *instance) restart(ctx context.Context) (err error) {
	in.kill()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	began := time.Now()
	in.running, err = in.launch(ctx, in.dir)
	in.startTook = time.Since(began)
	return err
}

func (in *instance) kill() { in.each((*harness.Process).Kill) }

// stop also deletes the data, and lets the disk finish with that.
func (in *instance) stop() {
	in.kill()
	_ = os.RemoveAll(in.dir) // The lab tries again as it closes, and reports.
	unix.Sync()
}

// freeze and thaw keep a waiting system off the core of the measured one.
func (in *instance) freeze() { in.each((*harness.Process).Freeze) }
func (in *instance) thaw()   { in.each((*harness.Process).Thaw) }

func (in *instance) each(do func(*harness.Process)) {
	for _, process := range in.processes {
		do(process)
	}
}

func (in *instance) pin(ctx context.Context, cores ...string) error {
	for _, process := range in.processes {
		if err := pin(ctx, process.PID(), cores...); err != nil {
			return err
		}
	}
	return nil
}

// cpuTime is what all threads of the broker have used. Its clock counts
// nanoseconds, where /proc counts hundredths of a second.
func (in *instance) cpuTime() (time.Duration, error) {
	const schedulerClock = 2
	clock := ^int32(in.processes[0].PID())<<3 | schedulerClock // As clock_getcpuclockid(3) makes it.
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of %s: %w\n%s", in.name, err, in.processes[0].Logs())
	}
	return time.Duration(used.Nano()), nil
}

// memory is resident bytes.
type memory struct{ total, anonymous uint64 }

func (in *instance) memory() (m memory, err error) {
	for _, process := range in.processes {
		status, err := statusOf(process.PID())
		if err != nil {
			return m, err
		}
		m.total += status.VmRSS
		m.anonymous += status.RssAnon
	}
	return m, nil
}

// settle waits, within reason, for the work that a broker does after its
// replies, and then for the disk, so that neither falls into the next run.
func (in *instance) settle(ctx context.Context) error {
	const step, idleUse, mostSteps = 100 * time.Millisecond, 20 * time.Millisecond, 300
	previous := -time.Hour
	for steps := 0; ; steps++ {
		if steps == mostSteps {
			log.Printf("%s is still busy after %v, which may slow its next run", in.name, step*mostSteps)
			break
		}
		used, err := in.cpuTime()
		if err != nil {
			return err
		}
		if used-previous < idleUse {
			break
		}
		previous = used
		if err := sleep(ctx, step); err != nil {
			return err
		}
	}
	unix.Sync()
	return nil
}

// openKept opens a topic that outlasts its handle, and so a restart, which moves the ports.
func (in *instance) openKept(ctx context.Context) (*bench.Topic, error) {
	return bench.Open(ctx, bench.Target{NameServer: in.nameServer, Topic: "kept", Queues: defaultQueues})
}

// withTopic lends use a fresh topic on a settled broker.
func (in *instance) withTopic(ctx context.Context, queues int, use func(*bench.Topic) error) error {
	if in.awake != nil {
		if err := in.awake(ctx); err != nil {
			return err
		}
	}
	topic, err := bench.Open(ctx, bench.Target{NameServer: in.nameServer, Queues: queues, Access: in.access})
	if err != nil {
		return err
	}
	if err = in.settle(ctx); err == nil {
		err = use(topic)
	}
	if err == nil {
		err = in.settle(ctx)
	}
	return errors.Join(err, topic.Close(ctx))
}
