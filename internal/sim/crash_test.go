package sim

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
)

// wholeLife makes the first start, every kind of change, and a clean stop.
func (m *machine) wholeLife() {
	m.start()
	m.workPastRetention()
	m.stop()
}

func TestPowerCutAtEveryFileOperation(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(shortRetention)
		snapshots := m.snapshotsOf(m.wholeLife)
		for _, step := range []struct {
			kind    disk.Kind
			pattern string
		}{{disk.Create, "log/*2.log"}, {disk.Remove, segmentFiles}, {disk.Sync, "*.idx*"}, {disk.Sync, "*.sst"}} {
			if len(allBefore(snapshots, step.kind, step.pattern)) == 0 {
				m.failf("the workload never came to %+v", step)
			}
		}
		for _, s := range thinned(snapshots) {
			s.powerCut().mustRecover()
		}
		last := snapshots[len(snapshots)-1].powerCut()
		last.start()
		last.verify(history.Floor{Sends: 30, Commits: 3, Faults: 1})
		last.stop()
	})
}

// After a kill the broker reads bytes that may be only in the page cache. Once it
// has shown them to a client, a power cut must not take them back.
func TestPowerCutAtEveryFileOperationOfARecovery(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(shortRetention)
		snapshots := m.snapshotsOf(m.wholeLife)
		before := func(kind disk.Kind, pattern string) snapshot {
			return pick(r, allBefore(snapshots, kind, pattern))
		}
		for _, crashed := range []*machine{
			before(disk.Sync, segmentFiles).kill(),
			before(disk.Sync, segmentFiles).powerCut(),
			before(disk.Sync, "meta.*").killOrPowerCut(),
			before(disk.SyncDir, "log").kill(),
			before(disk.Sync, "MANIFEST*").kill(),
			before(disk.Remove, segmentFiles).killOrPowerCut(),
			pick(r, snapshots).killOrPowerCut(),
		} {
			recovery := crashed.snapshotsOf(func() {
				crashed.start()
				crashed.audit()
			})
			crashed.stop()
			for _, s := range thinned(recovery) {
				s.powerCut().mustRecover()
				// Names are at stake, and only one subset of them may be fatal.
				for i := 0; i < 3 && s.next.Kind == disk.SyncDir; i++ {
					s.powerCut().mustRecover()
				}
			}
		}
	})
}

// The first crash leaves one copy torn or unsynced, so the recovery must not begin with the other.
func TestTwoCrashesInARowLeaveACopyOfTheMetadata(t *testing.T) {
	const firstCrashes, secondCrashes = 8, 10
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.send()
		updates := allBefore(m.snapshotsOf(m.stop), disk.Sync, "meta.*")
		if len(updates) < 2 {
			m.failf("the stop synced the metadata %d times", len(updates))
		}
		for _, update := range updates {
			for range firstCrashes {
				crashed := update.killOrPowerCut()
				recovery := allBefore(crashed.snapshotsOf(crashed.start), disk.Sync, "meta.*")
				crashed.stop()
				for _, s := range recovery {
					for range secondCrashes {
						s.powerCut().check()
					}
				}
			}
		}
	})
}

func TestOneDirectoryOutlivesManyCrashes(t *testing.T) {
	const crashes = 25
	simulate(t, func(r run) {
		m := r.newMachine(shortRetention)
		for range crashes {
			snapshots := m.snapshotsOf(func() {
				m.start()
				m.verify(history.Floor{})
				m.work()
				time.Sleep(time.Duration(r.rng.Int64N(int64(shortRetention / 2))))
				m.work()
				m.stop()
			})
			m = pick(r, snapshots).killOrPowerCut()
		}
		m.start()
		m.verify(history.Floor{Sends: 3 * crashes, Commits: crashes / 2, Faults: crashes})
		m.stop()
		m.check()
	})
}

func TestNothingIsAcknowledgedOrShownBeforeItsSync(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.send()
		release := m.disk.BlockSyncs(segmentFiles)
		m.harmed("syncs hang")
		acknowledged := func() int {
			return m.History.Count(history.Send, history.OK) + m.History.Count(history.Commit, history.OK)
		}
		before, done := acknowledged(), make(chan error)
		go func() { done <- workload.Run(m.Target, r.rng) }()
		time.Sleep(10 * time.Second)
		synctest.Wait()
		early, stuck := acknowledged()-before, m.snapshot()
		release()
		m.must("workload", <-done)
		if early > 0 {
			m.failf("%d changes were acknowledged with no sync", early)
		}
		m.verify(history.Floor{Sends: oneWorkload.Sends})
		m.stop()
		for range 10 {
			stuck.powerCut().mustRecover()
		}
	})
}
