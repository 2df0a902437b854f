package group

import (
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
)

const firstSegment = dataDir + "/log/0000000001.log"

func TestDamageIsMendedFromPeersThoughNoCopyIsWhole(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		group[0].sendSome(30)
		w.verify()
		for i, m := range group {
			w.must("damage", m.disk.FlipBit(firstSegment, int64(1000+2500*i), 3))
		}
		// A reader finds the leader's, and the scrubbers the others.
		_, _ = group[0].do(client.Pull(steadyQueue, 0, client.PullOptions{}))
		time.Sleep(time.Second)
		w.must("history", w.judge(history.Floor{}).Err())
		time.Sleep(11 * time.Minute)
		if mended := strings.Count(w.told(), "has been mended"); mended != len(group) {
			w.Fatalf("%d were mended", mended)
		}
		w.verify()
	})
}

func TestDamageInTheActiveSegmentIsMendedOnceItIsClosed(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		group[0].sendSome(3)
		w.must("damage", group[0].disk.FlipBit(firstSegment, 1000, 3))
		_, _ = group[0].do(client.Pull(steadyQueue, 0, client.PullOptions{}))
		w.eventually("it is mended", func() bool { return strings.Contains(w.told(), "has been mended") })
		w.verify()
	})
}

func TestLaggingMemberOutwaitsTheLeadersDamage(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		group[1].kill()
		group[0].sendSome(30)
		w.must("damage", group[0].disk.FlipBit(firstSegment, 3000, 3))
		group[1].start()
		time.Sleep(3 * time.Second)
		group[0].sendSome(1)
		w.mustAllBeWell()
		w.verify()
	})
}

func TestBackupOfARunningBrokerRestores(t *testing.T) {
	for name, voters := range map[string]int{"lone": 0, "member": 3} {
		t.Run(name, func(t *testing.T) {
			scene(t, 10*time.Second, func(w *world) {
				w.config.MaxHeld, w.config.DelayLevels = 1<<20, client.DelayLevels
				if voters > 0 {
					w.found(voters)
				} else {
					w.newMachine().start()
				}
				source := w.settle()
				timers := w.Target
				timers.History = history.New(time.Now, w.config.Retention)
				w.must("timer", timers.MustAccept(timers.Timer(100, 25*time.Second)))
				source.sendSome(20)
				time.Sleep(15 * time.Second) // The timer outlives its segment.
				w.must("workload", client.Workload{Steps: 10, Pause: 60 * time.Millisecond, MaxBody: 400}.Run(w.Target, w.ownRNG()))

				// What is under way as it is taken may be in the backup or not.
				done := make(chan error)
				go func() { done <- w.MustAccept(w.Send(steadyQueue, 10, 10, 10)) }()
				time.Sleep(time.Millisecond)
				moment := w.History.Freeze(func() {})
				backup := source.backup()
				w.must("send", <-done)
				for _, m := range w.all() {
					m.kill()
				}

				restored := w.newMachine()
				w.mustSay(restore(restored.disk, backup[:len(backup)-20]), "EOF")
				w.mustSay(restored.tryStart(), "backup that was not finished")
				w.mustSay(restore(restored.disk, backup), "not empty")
				restored.disk = disk.New()
				w.must("restore", restore(restored.disk, backup))
				restored.disk = restored.disk.PowerCut(w.ownRNG())
				_, err := server.Check(restored.disk, dataDir)
				w.must("check", err)

				w.History = w.History.Fork(moment, time.Now)
				restored.start()
				w.settle()
				w.must("history", w.judge(history.Floor{Sends: 20}).Err())
				timers.Broker = w.Broker
				w.must("drain", timers.Drain(w.ownRNG(), 15*time.Second))
				w.must("the timer", timers.History.CheckHeld().Err())
			})
		})
	}
}
