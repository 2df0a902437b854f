package sim

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

const logSync = "sync /data/log/N.log"

var digits = regexp.MustCompile(`\d+`)

// classOf is the same for operations that differ only in a file's number.
func classOf(op disk.Op) string { return digits.ReplaceAllString(op.String(), "N") }

func TestErrorFromEachKindOfFileOperationLosesNothing(t *testing.T) {
	simulate(t, func(r run) {
		first := r.newMachine(shortRetention)
		first.wholeLife()
		origin := first.snapshot()
		rehearsal, classes := origin.kill(), map[string]int{}
		for _, s := range rehearsal.snapshotsOf(rehearsal.wholeLife) {
			if s.next.Kind != "" {
				classes[classOf(s.next)]++
			}
		}
		fired, tried := 0, thinned(slices.Sorted(maps.Keys(classes)))
		for _, class := range tried {
			// The first one comes in recovery, and most others under load.
			for _, nth := range slices.Compact([]int{1, 1 + r.rng.IntN(classes[class])/2}) {
				if origin.kill().surviveError(class, nth) {
					fired++
				}
			}
		}
		if tally.Add("failed file operations", fired); fired < len(tried) {
			r.Fatalf("only %d errors fired, for %d kinds of operation", fired, len(tried))
		}
	})
}

func TestFailedSyncOfTheLogStopsTheBroker(t *testing.T) {
	simulate(t, func(r run) {
		for nth := 1; nth <= 12; nth++ {
			m := r.newMachine(shortRetention)
			if !m.surviveError(logSync, nth) {
				m.failf("there was no sync number %d", nth)
			}
			tally.Add("failed file operations", 1)
		}
	})
}

// surviveError fails one operation, restarts on the same page cache, and then cuts the power.
func (m *machine) surviveError(class string, nth int) (fired bool) {
	var seen, failedAt, retries atomic.Int64
	isLogSync := class == logSync
	m.disk.Intercept(func(op disk.Op) error {
		switch {
		case classOf(op) != class:
		case seen.Add(1) == int64(nth):
			failedAt.Store(int64(m.History.Freeze(func() {})))
			return syscall.EIO
		case failedAt.Load() != 0:
			retries.Add(1)
		}
		return nil
	})
	m.harmed(fmt.Sprintf("%s number %d fails", class, nth))
	if err := m.tryStart(); err == nil {
		for round := 0; round < 4 && failedAt.Load() == 0; round++ {
			m.work()
			time.Sleep(shortRetention / 2)
		}
		m.work()
		if isLogSync && failedAt.Load() != 0 && !m.hasFailed() {
			m.failf("the broker carries on")
		}
		_ = m.tryStop() // It may report the error, or meet it only now.
	} else if failedAt.Load() == 0 {
		m.failf("start: %v", err)
	}
	if isLogSync && failedAt.Load() != 0 {
		m.mustHaveFallenSilent(history.Tick(failedAt.Load()), retries.Load())
	}

	failed := m.snapshot()
	failed.powerCut().mustRecover()
	restarted := failed.kill()
	restarted.start()
	restarted.verify(history.Floor{Faults: 1})
	restarted.work()
	running := restarted.snapshot()
	restarted.stop()
	running.powerCut().mustRecover()
	return failedAt.Load() != 0
}

func (m *machine) mustHaveFallenSilent(failedAt history.Tick, retries int64) {
	if retries > 0 {
		m.failf("the log was synced %d more times", retries)
	}
	for _, op := range m.History.Ops() {
		if op.Call > failedAt && op.Outcome == history.OK && (op.Kind == history.Send || op.Kind == history.Commit) {
			m.failf("acknowledged after the failure: %+v", op)
		}
	}
}
