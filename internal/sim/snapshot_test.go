package sim

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

// A snapshot is a machine at one instant. Any number of futures can start from it.
type snapshot struct {
	of     *machine
	next   disk.Op // The operation that was about to happen, if any.
	disk   *disk.Disk
	moment history.Tick
	time   time.Time
}

func (m *machine) snapshot() snapshot {
	s := snapshot{of: m, time: m.config.Clock()}
	s.moment = m.History.Freeze(func() { s.disk = m.disk.Kill() })
	return s
}

// snapshotsOf returns a snapshot from before each file operation of act, and one from after the last.
func (m *machine) snapshotsOf(act func()) []snapshot {
	var mu sync.Mutex
	var snapshots []snapshot
	remove := m.disk.Intercept(func(op disk.Op) error {
		// While the log syncs, requests pile up and a premature reply has time to arrive.
		// Others sync with a mutex held, and fake time stands still while anyone waits for one.
		if op.Is(disk.Sync, segmentFiles) {
			time.Sleep(time.Millisecond)
		}
		mu.Lock()
		defer mu.Unlock()
		s := m.snapshot()
		s.next = op
		snapshots = append(snapshots, s)
		return nil
	})
	act()
	remove()
	mu.Lock()
	defer mu.Unlock()
	return append(slices.Clip(snapshots), m.snapshot())
}

// thinned keeps an eighth in a short run, as under the race detector, which is ten times slower.
func thinned[T any](all []T) (kept []T) {
	for i, one := range all {
		if !testing.Short() || i%8 == 0 {
			kept = append(kept, one)
		}
	}
	return kept
}

func allBefore(snapshots []snapshot, kind disk.Kind, pattern string) []snapshot {
	return slices.DeleteFunc(slices.Clone(snapshots), func(s snapshot) bool { return !s.next.Is(kind, pattern) })
}

func (s snapshot) kill() *machine { return s.after("kill", s.disk.Kill()) }

func (s snapshot) powerCut() *machine { return s.after("power cut", s.disk.PowerCut(s.of.rng)) }

func (s snapshot) killOrPowerCut() *machine {
	return pick(s.of.run, []func() *machine{s.kill, s.powerCut})()
}

func (s snapshot) after(fault string, left *disk.Disk) *machine {
	tally.Add(fault+"s", 1)
	m, behind := *s.of, time.Since(s.time)
	m.config.Clock = func() time.Time { return time.Now().Add(-behind) }
	m.History = m.History.Fork(s.moment, m.config.Clock)
	m.disk, m.server, m.logs = left, nil, &logBuffer{}
	if s.next != (disk.Op{}) {
		fault = fmt.Sprintf("%s before %s", fault, s.next)
	}
	m.harmed(fault)
	return &m
}

func (m *machine) harmed(how string) {
	m.story += "; " + how
	m.History.Fault()
}
