package sim

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

func (m *machine) flood(megabytes int) {
	m.Helper()
	c, err := m.Connect()
	m.must("connect", err)
	defer c.Close()
	filler := client.Filler(client.Queue{Topic: "flood"}, 1<<20)
	for range megabytes {
		_, err := c.Do(filler)
		m.must("flood", err)
	}
}

func TestPowerCutAtEveryFileOperationAmongDirectWrites(t *testing.T) {
	const largeSends = 3
	simulate(t, func(r run) {
		m := r.newMachine(shortRetention)
		m.config.SegmentSize = 16 << 20
		m.start()
		m.flood(512)
		time.Sleep(5 * shortRetention) // Or each recovery would check all that.
		m.flood(12)                    // Syncs are large again.
		snapshots := m.snapshotsOf(func() {
			for range largeSends {
				// Each shares its first page with a message that is acknowledged.
				m.must("send", m.MustAccept(m.Send(steadyQueue, 130_000+r.rng.IntN(10_000))))
			}
			m.send()
		})
		m.stop()
		if direct := len(allBefore(snapshots, disk.WriteDirect, segmentFiles)); direct != largeSends {
			m.failf("%d of %d large sends were written directly", direct, largeSends)
		}
		for _, s := range thinned(snapshots) {
			s.powerCut().mustRecover()
		}
	})
}
