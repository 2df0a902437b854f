//go:build linux

package rig

import (
	"context"
	"errors"
	"log"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	// DefaultQueues is the size of a topic, where nothing else is said.
	DefaultQueues = 16
	startTimeout  = 4 * time.Minute
)

// Instance is a system that has been started on its data directory.
type Instance struct {
	System
	Running
	dir          string
	settleWithin time.Duration
	StartTook    time.Duration // From the latest launch until it was ready.
}

// Restart kills what runs and launches it again on the same data.
func (in *Instance) Restart(ctx context.Context) (err error) {
	in.Kill()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	began := time.Now()
	in.Running, err = in.Launch(ctx, in.dir)
	in.StartTook = time.Since(began)
	return err
}

// Kill ends its processes and keeps their data.
func (in *Instance) Kill() { in.each((*harness.Process).Kill) }

// Stop also deletes the data, and lets the disk finish with that.
func (in *Instance) Stop() {
	in.Kill()
	_ = os.RemoveAll(in.dir) // The rig tries again as it closes, and reports.
	unix.Sync()
}

// Freeze keeps a waiting system off the core of the measured one.
func (in *Instance) Freeze() { in.each((*harness.Process).Freeze) }

// Thaw undoes Freeze.
func (in *Instance) Thaw() { in.each((*harness.Process).Thaw) }

func (in *Instance) each(do func(*harness.Process)) {
	for _, process := range in.Processes {
		do(process)
	}
}

func (in *Instance) pin(ctx context.Context, cores ...string) error {
	for _, process := range in.Processes {
		if err := pin(ctx, process.PID(), cores...); err != nil {
			return err
		}
	}
	return nil
}

// HasDied says that one of its processes has ended.
func (in *Instance) HasDied() (died bool) {
	in.each(func(process *harness.Process) {
		select {
		case <-process.Exited():
			died = true
		default:
		}
	})
	return died
}

// Dir holds its data, and is deleted when it stops.
func (in *Instance) Dir() string { return in.dir }

// CPUTime is what the broker has used.
func (in *Instance) CPUTime() (time.Duration, error) { return in.Processes[0].CPUTime() }

// Memory is resident bytes.
type Memory struct{ Total, Anonymous uint64 }

// Memory adds up its processes.
func (in *Instance) Memory() (m Memory, err error) {
	for _, process := range in.Processes {
		status, err := statusOf(process.PID())
		if err != nil {
			return m, err
		}
		m.Total += status.VmRSS
		m.Anonymous += status.RssAnon
	}
	return m, nil
}

// Settle waits, within reason, for the work that a broker does after its
// replies, and then for the disk, so that neither falls into the next run.
func (in *Instance) Settle(ctx context.Context) error {
	const step, idleUse = 100 * time.Millisecond, 20 * time.Millisecond
	previous := -time.Hour
	for began := time.Now(); ; {
		if time.Since(began) > in.settleWithin {
			log.Printf("%s is still busy after %v, which may slow its next run", in.Name, in.settleWithin)
			break
		}
		used, err := in.CPUTime()
		if err != nil {
			return err
		}
		if used-previous < idleUse {
			break
		}
		previous = used
		if err := nap.For(ctx, step); err != nil {
			return err
		}
	}
	unix.Sync()
	return nil
}

// OpenKept opens a topic that outlasts its handle, and so a restart, which moves the ports.
func (in *Instance) OpenKept(ctx context.Context) (*bench.Topic, error) {
	return bench.Open(ctx, bench.Target{NameServer: in.NameServer, Topic: "kept", Queues: DefaultQueues})
}

// WithTopic lends use a fresh topic on a settled broker.
func (in *Instance) WithTopic(ctx context.Context, queues int, use func(*bench.Topic) error) error {
	return in.WithTopicBy(ctx, in.Access, queues, use)
}

// WithTopicBy is WithTopic with another way to connect, such as TLS.
func (in *Instance) WithTopicBy(ctx context.Context, access bench.Access, queues int, use func(*bench.Topic) error) error {
	return Lend(ctx, in, func() (*bench.Topic, error) {
		return bench.Open(ctx, bench.Target{NameServer: in.NameServer, Queues: queues, Access: access})
	}, use)
}

// Lend is WithTopic for a topic of any protocol.
func Lend[T interface{ Close(context.Context) error }](ctx context.Context, in *Instance, open func() (T, error), use func(T) error) error {
	if in.Awake != nil {
		if err := in.Awake(ctx); err != nil {
			return err
		}
	}
	topic, err := open()
	if err != nil {
		return err
	}
	if err = in.Settle(ctx); err == nil {
		err = use(topic)
	}
	if err == nil {
		err = in.Settle(ctx)
	}
	return errors.Join(err, topic.Close(ctx))
}
