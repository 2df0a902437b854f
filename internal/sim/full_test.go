package sim

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/tally"
	"github.com/apogeemq/apogee/internal/wire"
)

// noticeTime is ample for the broker to see that free space has changed.
const noticeTime = 10 * time.Second

// fillDisk stands for another program that takes all but a few bytes.
func (m *machine) fillDisk() {
	m.disk.SetCapacity(m.disk.Used() + m.rng.Int64N(500))
	m.harmed("the disk fills up")
	tally.Add("full disks", 1)
}

func (m *machine) trySend(bodySize int) client.Result {
	m.Helper()
	c, err := m.Connect()
	m.must("connect", err)
	defer c.Close()
	result, err := c.Do(m.Send(steadyQueue, bodySize))
	m.must("send", err)
	return result
}

func (m *machine) mustServeAllButSends() {
	m.Helper()
	if result := m.trySend(10); result.Code != wire.ServiceNotAvailable || !strings.Contains(result.Remark, "disk") {
		m.failf("a send to a full disk got %+v", result)
	}
	m.must("commit", m.MustAccept(client.Commit(steadyQueue, m.NewOffset())))
	m.audit()
	m.must("history", m.History.Check(history.Floor{Sends: oneWorkload.Sends, Faults: 1}).Err())
}

func (m *machine) mustResumeWithRoom() {
	m.Helper()
	m.disk.SetCapacity(disk.Unlimited)
	time.Sleep(noticeTime)
	m.verify(oneWorkload)
}

func TestFullDiskRefusesOnlySendsUntilThereIsRoom(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.work()
		m.fillDisk()
		m.work()
		time.Sleep(noticeTime)
		m.work()
		m.mustServeAllButSends()
		m.stop()
		m.fillDisk()
		m.start()
		m.mustServeAllButSends()
		m.mustResumeWithRoom()
		m.stop()
		m.check()
	})
}

func TestBrokerStartsOnAFullDiskAfterACrashAtEveryFileOperation(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.work()
		m.fillDisk()
		snapshots := m.snapshotsOf(func() {
			m.work()
			m.stop()
		})
		for _, s := range thinned(snapshots) {
			crashed := s.killOrPowerCut()
			crashed.fillDisk()
			crashed.start()
			crashed.mustServeAllButSends()
			crashed.mustResumeWithRoom()
			crashed.stop()
			crashed.check()
		}
	})
}

func TestChangesWaitWhenEvenTheReserveIsTaken(t *testing.T) {
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.start()
		m.work()
		m.fillDisk()
		stopTaking := m.disk.Intercept(func(disk.Op) error {
			m.disk.SetCapacity(0) // Another program takes each byte that is freed.
			return nil
		})
		long, done := workload, make(chan error, 1)
		long.Steps *= 10
		go func() { done <- long.Run(m.Target, r.rng) }()
		time.Sleep(3 * noticeTime)
		stalled, failed, s := len(done) == 0, m.hasFailed(), m.snapshot()
		stopTaking()
		m.disk.SetCapacity(disk.Unlimited)
		m.must("workload", <-done)
		if !stalled || failed {
			m.failf("the clients stalled: %t; the broker failed: %t", stalled, failed)
		}
		m.mustResumeWithRoom()
		m.stop()

		m = s.killOrPowerCut()
		m.disk.SetCapacity(disk.Unlimited)
		m.mustRecover()
	})
}

func TestRetentionFreesADiskThatMessagesFilled(t *testing.T) {
	const room, bodySize, retention = 1 << 20, 16 << 10, 10 * time.Minute
	simulate(t, func(r run) {
		m := r.newMachine(retention)
		m.start()
		m.work()
		m.disk.SetCapacity(m.disk.Used() + diskReserve + room)
		m.harmed("the disk is small")
		fill := func() (taken int) {
			for ; taken <= room+diskReserve && m.trySend(bodySize).Outcome == history.OK; taken += bodySize {
			}
			return taken
		}
		for range 2 {
			if taken := fill(); taken < room/2 || taken > room+diskReserve {
				m.failf("%d bytes were taken, with room for %d", taken, room)
			}
			// Closing a segment gives back what was allocated ahead of its end.
			for time.Sleep(retention / 4); fill() > 0; {
				time.Sleep(noticeTime)
			}
			m.mustServeAllButSends()
			time.Sleep(2 * retention)
		}
		m.verify(oneWorkload)
		m.stop()
	})
}

func TestSizeCapDeletesOnlyTheOldestMessages(t *testing.T) {
	const maxSize = 8 * segmentSize
	simulate(t, func(r run) {
		m := r.newMachine(longRetention)
		m.config.MaxSize = maxSize
		m.History = history.New(time.Now, 0) // Any message may go, but none before an older one.
		m.start()
		for range 4 {
			m.work()
		}
		time.Sleep(noticeTime)
		running := m.snapshot()
		m.stop()
		m = running.powerCut()
		m.start()
		if size := len(bytes.Join(m.segmentContents(), nil)); size > maxSize || size < maxSize/2 {
			m.failf("the log has %d bytes, and a cap of %d", size, maxSize)
		}
		m.verify(oneWorkload)
		m.stop()
	})
}
