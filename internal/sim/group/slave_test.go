package group

import (
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
)

// masterWithSlaves has had five messages, which all hold.
func (w *world) masterWithSlaves(count int) (master *machine, slaves []*machine) {
	master = w.newMachine()
	master.start()
	master.sendSome(5)
	for range count {
		m := w.newMachine()
		m.config.Master = master.address()
		m.start()
		slaves = append(slaves, m)
	}
	w.eventually("the slaves join", func() bool { return len(master.view().Members) == count+1 })
	w.settle()
	return master, slaves
}

func (m *machine) expect(code wire.Code, call client.Call) client.Result {
	m.Helper()
	result, err := m.do(call)
	if err != nil || result.Code != code {
		m.Fatalf("got %+v, %v; want code %d", result, err, code)
	}
	return result
}

func (m *machine) awaitRole(role cluster.Role) {
	m.Helper()
	m.eventually(string(role), func() bool { return m.view().Role == role })
}

func TestSlaveServesPullsWhileItsMasterIsDown(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		master, slaves := w.masterWithSlaves(1)
		slave := slaves[0]
		slave.expect(wire.Success, client.Commit(steadyQueue, 2))
		time.Sleep(time.Second)
		slave.powerCut()
		master.sendSome(3) // It needs no slave.
		master.kill()
		slave.start()
		slave.awaitRole(cluster.StandingIn)

		if got := slave.expect(wire.Success, client.Pull(steadyQueue, 2, client.PullOptions{})); len(got.Messages) != 3 {
			w.Fatalf("the slave has %+v", got.Messages)
		}
		// A consumer that is ahead of the slave must not be sent back.
		if got, err := slave.do(client.Pull(steadyQueue, 8, client.PullOptions{})); err != nil || got.Moved || got.Outcome == history.OK && got.Value != 8 {
			w.Fatalf("a pull past the slave's end got %+v, %v", got, err)
		}
		slave.expect(wire.ServiceNotAvailable, w.Send(steadyQueue, 10))
		slave.expect(wire.ServiceNotAvailable, client.Lock(steadyQueue, "orderly"))
		slave.expect(wire.Success, client.Commit(steadyQueue, 5))
		provisional := slave.expect(wire.Success, client.QueryOffset(steadyQueue)).Value

		master.start()
		w.settle()
		if lasting := slave.expect(wire.Success, client.QueryOffset(steadyQueue)).Value; provisional != 5 || lasting != 2 {
			w.Fatalf("the offset was %d without the master and is %d with it", provisional, lasting)
		}
		slave.sendSome(1)
		w.mustAgree()
	})
}

func TestForcedPromotionFencesTheOldMaster(t *testing.T) {
	for name, harm := range map[string]func(master *machine) (comeBack func() error){
		"that restarts": func(m *machine) func() error {
			m.kill()
			return m.tryStart
		},
		"that was only cut off": func(m *machine) func() error {
			heal := m.cutOff(m.ips()...)
			m.sendSome(2)
			return func() error {
				heal()
				return m.failure()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, longRetention, func(w *world) {
				master, slaves := w.masterWithSlaves(2)
				heir := slaves[0]
				w.mustSay(heir.node().Force(w.Context()), "no force is needed")
				comeBack := harm(master)
				heir.awaitRole(cluster.StandingIn)
				w.must("force", heir.node().Force(w.Context()))
				w.eventually("the other slave follows", func() bool { return len(heir.view().Members) == 2 })
				heir.sendSome(1)

				w.mustSay(comeBack(), "is fenced")
				heir.stop()
				w.mustSay(master.tryStart(), "is fenced")
				heir.start()

				master.wipe()
				master.config.Master = heir.address()
				master.start()
				w.eventually("the old master is a slave", func() bool { return len(heir.view().Members) == 3 })
				w.settle()
				if got := master.expect(wire.Success, client.Pull(steadyQueue, 0, client.PullOptions{})); len(got.Messages) != 6 {
					w.Fatalf("the new epoch has %d messages", len(got.Messages))
				}
				w.mustAgree()
			})
		})
	}
}

func TestOfTwoSlavesForcedApartTheLaterWins(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		master, slaves := w.masterWithSlaves(2)
		master.kill()
		heal := slaves[0].cutOff(w.ips()...)
		for _, m := range slaves {
			w.must("force", m.node().Force(w.Context()))
			m.sendSome(1)
		}
		heal()
		w.mustSay(slaves[0].failure(), "is fenced")
		slaves[1].sendSome(1)
	})
}

func TestSlaveWithMoreThanTheNewMasterKeepsIt(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		master, slaves := w.masterWithSlaves(2)
		slaves[0].cutOff(master.ip)
		master.sendSome(1)
		time.Sleep(time.Second)
		master.kill()
		w.must("force", slaves[0].node().Force(w.Context()))
		w.mustSay(slaves[1].failure(), "may hold messages")
	})
}

func TestSlaveTakesOverFromALiveMasterWithNoLoss(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		master, slaves := w.masterWithSlaves(1)
		w.mustSay(master.node().Transfer(w.Context(), ""), "promote a slave first")
		time.Sleep(time.Second)
		w.must("promote", master.node().Promote(w.Context(), slaves[0].address()))
		master.sendSome(1)
		w.must("transfer", master.node().Transfer(w.Context(), slaves[0].address()))
		slaves[0].awaitRole(cluster.Leading)
		w.verify()
	})
}

// So the checker would notice a failover that loses what was acknowledged.
func TestLossByAForcedPromotionIsCaught(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		master, slaves := w.masterWithSlaves(1)
		master.cutOff(w.ips()...)
		master.sendSome(3)
		master.kill()
		w.must("force", slaves[0].node().Force(w.Context()))
		w.settle()
		if found := w.judge(history.Floor{}); !found.Has(history.LostTail) || !found.Has(history.OffsetReused) {
			w.Fatalf("the verdict is %v", found.Err())
		}
	})
}
