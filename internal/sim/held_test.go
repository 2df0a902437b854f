package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

// heldQuota is more than the workload ever holds.
const heldQuota = 64 << 10

// heldWorkload lasts until its first segments have expired and their timers have fallen due.
var heldWorkload = client.HeldWorkload{Rounds: 4, Steps: 4, Gap: shortRetention * 2 / 5, MaxBody: 200}

func (r run) newHoldingMachine(retention time.Duration) *machine {
	m := r.newMachine(retention)
	m.config.MaxHeld, m.config.DelayLevels = heldQuota, client.DelayLevels
	m.config.SegmentSize = 2 * segmentSize
	return m
}

func (m *machine) holdingLife() {
	m.start()
	m.must("workload", heldWorkload.Run(m.Target, m.rng))
	m.stop()
}

func (m *machine) drain(duration time.Duration) {
	m.Helper()
	m.must("drain", m.Drain(m.rng, duration))
}

func (m *machine) verifyHeld() {
	m.Helper()
	m.must("history", m.History.CheckHeld().Err())
	m.must("quota", m.ProveQuotaFree(m.config.MaxHeld))
	tally.Add("histories of held messages checked", 1)
}

// mustDeliverHeld restarts after some downtime, and lets all fall due and every old segment expire.
func (m *machine) mustDeliverHeld() {
	m.Helper()
	old := m.segments()
	time.Sleep(time.Duration(m.rng.Int64N(int64(shortRetention / 4))))
	m.start()
	m.must("timer", m.MustAccept(m.Timer(10, time.Second)))
	m.drain(client.DrainTime)
	if oldest := m.segments()[0]; slices.Contains(old, oldest) {
		m.failf("%s never expired", oldest)
	}
	m.verifyHeld()
	m.stop()
	m.check()
}

// mustHaveDoneEverything keeps a run from passing because the broker refused the work.
func (m *machine) mustHaveDoneEverything() {
	m.Helper()
	for name, kind := range map[string]history.Kind{
		"timers": history.Timer, "recalls": history.Recall, "retries": history.Retry, "dead letters": history.DeadLetter,
		"half messages": history.Half, "transaction commits": history.Confirm, "check-backs": history.Asked,
	} {
		done := m.History.Count(kind, history.OK)
		if done == 0 {
			m.failf("the workload came to no %s", name)
		}
		tally.Add(name, done)
	}
	tally.Add("rollbacks", m.History.Count(history.Rollback, history.OK))
	for _, kind := range []history.Kind{history.Recall, history.Confirm, history.Rollback} {
		tally.Add("recalls and outcomes that came too late", m.History.Count(kind, history.Refused))
	}
}

func TestHeldMessagesSurviveAPowerCutAtEveryFileOperation(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newHoldingMachine(shortRetention)
		snapshots := m.snapshotsOf(m.holdingLife)
		m.mustHaveDoneEverything()
		if len(allBefore(snapshots, disk.Remove, segmentFiles)) == 0 {
			m.failf("no segment expired")
		}
		for _, s := range thinned(snapshots) {
			s.powerCut().mustDeliverHeld()
		}
	})
}

// A recovery fires what fell due meanwhile, and finishes a rescue that was cut short.
func TestHeldMessagesSurviveASecondCrash(t *testing.T) {
	const secondCrashes = 40
	simulate(t, func(r run) {
		m := r.newHoldingMachine(shortRetention)
		crashed := pick(r, allBefore(m.snapshotsOf(m.holdingLife), disk.Remove, segmentFiles)).killOrPowerCut()
		time.Sleep(shortRetention / 10)
		recovery := crashed.snapshotsOf(func() {
			crashed.start()
			crashed.drain(shortRetention / 4)
		})
		crashed.stop()
		cuts := make([]snapshot, secondCrashes)
		for i := range cuts {
			cuts[i] = pick(r, recovery)
		}
		for _, s := range thinned(cuts) {
			s.powerCut().mustDeliverHeld()
		}
	})
}

// The oldest segments can only go once their messages are copied, and that takes room.
func TestFullDiskRecoversThoughItsOldestSegmentsAreAllHeld(t *testing.T) {
	const (
		bigSegment, bodySize = diskReserve / 2, 16 << 10
		held, room           = 3 * bigSegment, 6 * bigSegment
		retention, delay     = time.Minute, 5 * time.Minute
	)
	simulate(t, func(r run) {
		m := r.newHoldingMachine(retention)
		m.config.SegmentSize, m.config.MaxHeld = bigSegment, 2*held
		m.start()
		for range held / bodySize {
			m.must("timer", m.MustAccept(m.Timer(bodySize, delay)))
		}
		for range room / bodySize {
			m.must("send", m.MustAccept(m.Send(steadyQueue, bodySize)))
		}
		time.Sleep(retention / 2)
		m.fillDisk()
		time.Sleep(noticeTime)
		if result := m.trySend(10); !strings.Contains(result.Remark, "disk") {
			m.failf("a send to a full disk got %+v", result)
		}
		time.Sleep(2 * retention)
		m.send()
		m.drain(delay)
		m.verifyHeld()
		m.stop()
		m.check()
	})
}
