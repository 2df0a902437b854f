package group

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/roster"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/sim/history"
)

const longRetention = 72 * time.Hour

func TestEmptyDirectoriesFoundNothingUntilInit(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		voters := w.newVoters(3)
		voters[0].start()
		voters[1].start()
		w.mustSay(voters[0].node().Init(w.Context()), "every peer must be running")
		voters[2].start()
		time.Sleep(time.Minute)
		for _, m := range voters {
			if _, err := m.target().Connect(); err == nil || m.view().Role != cluster.Waiting {
				w.Fatalf("%s is %s, and a client gets %v", m.ip, m.view().Role, err)
			}
		}

		var inits sync.WaitGroup
		for _, m := range voters {
			inits.Go(func() { _ = m.node().Init(w.Context()) })
		}
		inits.Wait()
		w.settle().sendSome(1)
		if founded := strings.Count(w.told(), "founded a group"); founded != 1 {
			w.Fatalf("three commands at once founded %d groups", founded)
		}
		w.mustSay(voters[1].node().Init(w.Context()), "empty directory")
	})
}

func TestWrongPeersAreRefusedWithTheCause(t *testing.T) {
	for cause, spoil := range map[string]func(voters []*machine){
		"give all the same list":  func(v []*machine) { v[2].config.Peers = v[2].config.Peers[1:] },
		"share one --broker-name": func(v []*machine) { v[2].config.Names.BrokerName = "broker-b" },
		"has data already":        func(v []*machine) { v[2].config.Peers = nil },
		"does not answer": func(v []*machine) {
			for _, m := range v {
				m.config.Peers = []string{v[0].address(), v[1].address(), v[2].ip.String() + ":8080"}
			}
		},
		"add its own address": func(v []*machine) {
			for _, m := range v {
				m.config.Peers = m.config.Peers[1:]
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			scene(t, longRetention, func(w *world) {
				voters := w.newVoters(3)
				spoil(voters)
				for _, m := range voters {
					m.start()
				}
				w.mustSay(voters[0].node().Init(w.Context()), cause)
			})
		})
	}
}

func TestWrongDirectoriesAreRefusedWithTheCause(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		a, b := group[1], group[2]
		group[0].sendSome(3)
		a.stop()
		b.stop()
		a.disk, b.disk = b.disk, a.disk
		a.start()
		b.start()
		w.eventually("one of two swapped members stops", func() bool { return a.hasFailed() || b.hasFailed() })
		if !a.hasFailed() {
			a, b = b, a
		}
		w.mustSay(a.failure(), "where another broker answers")
		b.kill()
		a.disk, b.disk = b.disk, a.disk

		stranger := w.newMachine()
		stranger.start()
		stranger.stop()
		own := a.disk
		a.disk = stranger.disk
		w.mustSay(a.tryStart(), "data of a lone broker")

		a.disk, a.config.Peers = own, []string{stranger.address()}
		w.mustSay(a.tryStart(), "--peers names none of them")

		a.config.Peers = b.config.Peers
		a.start()
		b.start()
		w.verify()
	})
}

func TestMemberOfAnotherGroupIsKeptOut(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		group[0].sendSome(1)
		impostor := group[1]
		impostor.wipe()
		impostor.config.Peers = nil
		impostor.start()
		time.Sleep(3 * time.Second)
		members := group[0].node().Status(w.Context()).Members
		if !slices.ContainsFunc(members, func(m cluster.MemberStatus) bool { return strings.Contains(m.Problem, "the other to group") }) {
			w.Fatalf("the status is %+v", members)
		}
		group[0].sendSome(1)
	})
}

func TestOldCopyOfADirectoryDoesNotVote(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		m := group[1]
		m.stop()
		old := m.disk.Kill()
		m.start()
		group[0].sendSome(5)
		w.verify()
		m.kill()
		m.disk = old
		m.start()
		w.mustSay(m.failure(), "it is an old copy")
		m.wipe()
		m.start()
		w.verify()
	})
}

func TestSurvivorAnswersWithinThreeSeconds(t *testing.T) {
	for name, strike := range map[string]func(*machine) func(){
		"kill":      func(m *machine) func() { m.kill(); return m.start },
		"partition": func(m *machine) func() { return m.cutOff(m.ips()...) },
		"hung disk": func(m *machine) func() { return m.disk.BlockSyncs(logFiles) },
	} {
		t.Run(name, func(t *testing.T) {
			scene(t, longRetention, func(w *world) {
				group := w.found(3)
				group[1].sendSome(3)
				heal, struck := strike(group[0]), time.Now()
				for result := (client.Result{}); result.Outcome != history.OK; {
					result, _ = group[1].do(w.Send(steadyQueue, 10))
				}
				took := time.Since(struck)
				if heal(); took > 3*time.Second {
					w.Fatalf("it took %v", took)
				}
				w.verify()
			})
		})
	}
}

func TestMinorityAcknowledgesNothing(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		group[0].sendSome(1)
		releases := inTurn(group[1].disk.BlockSyncs(logFiles), group[2].disk.BlockSyncs(logFiles))
		answered := make(chan client.Result, 1)
		go func() {
			result, _ := group[0].do(w.Send(steadyQueue, 10))
			answered <- result
		}()
		time.Sleep(5 * time.Second)
		early := len(answered) > 0 && (<-answered).Outcome == history.OK
		if releases(); early {
			w.Fatal("a send was acknowledged that only the leader had synced")
		}
		w.verify()
	})
}

func TestRollingUpgradeLeavesNoSendInDoubtAndRaisesTheLevelLast(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		group := w.found(3)
		for i, m := range group {
			if level := w.leader().node().Status(w.Context()).Level; level != roster.Level {
				w.Fatalf("the level is %d with %d members upgraded", level, i)
			}
			through, done, failed := group[(i+1)%len(group)].target(), make(chan struct{}), make(chan error, 1)
			go func() {
				for {
					err := through.MustAccept(through.Send(steadyQueue, 10))
					select {
					case <-done:
					default:
						if err == nil {
							continue
						}
					}
					failed <- err
					return
				}
			}()
			w.must("transfer", w.leader().node().Transfer(w.Context(), m.address()))
			w.eventually("it leads", func() bool { return w.leader() == m })
			time.Sleep(200 * time.Millisecond)
			began := time.Now()
			m.stop()
			w.eventually("another leads", func() bool { return w.leader() != nil })
			if took := time.Since(began); took > 200*time.Millisecond+2*lookEvery {
				w.Errorf("the stop and hand-over took %v", took)
			}
			close(done)
			w.must("a send during the restart", <-failed)
			m.config.Level++
			m.start()
			w.settle()
			time.Sleep(2 * time.Second)
		}
		w.eventually("the level rises", func() bool { return w.leader().node().Status(w.Context()).Level == roster.Level+1 })
		w.verify()

		group[0].stop()
		group[0].config.Level--
		w.mustSay(group[0].tryStart(), "run a later one")
	})
}

func TestLoneBrokerGrowsIntoAGroupAndShrinks(t *testing.T) {
	scene(t, longRetention, func(w *world) {
		first := w.newMachine()
		first.start()
		first.sendSome(30)
		for range 2 {
			m := w.newMachine()
			m.config.Peers = []string{first.address(), m.address()}
			w.mustSay(first.node().Add(w.Context(), m.address()), "start the new member first")
			m.start()
			w.must("add", first.node().Add(w.Context(), m.address()))
			first.sendSome(5)
			w.verify()
		}
		w.mustSay(first.node().Remove(w.Context(), first.address()), "transfer")

		down, last := w.all()[1], w.all()[2]
		down.kill()
		time.Sleep(time.Second)
		w.mustSay(first.node().Remove(w.Context(), last.address()), "remove those that are down first")
		w.mustSay(first.node().Transfer(w.Context(), down.address()), "online")
		w.must("remove", first.node().Remove(w.Context(), down.address()))
		down.start()
		w.mustSay(down.failure(), "has been removed")

		w.must("transfer", first.node().Transfer(w.Context(), ""))
		w.must("remove", w.settle().node().Remove(w.Context(), first.address()))
		w.mustSay(first.failure(), "has been removed")
		last.powerCut()
		last.start()
		w.verify()
	})
}

func TestFarBehindMemberCatchesUpAfterAPowerCutAtEveryStepOfItsCopy(t *testing.T) {
	scene(t, time.Hour, func(w *world) {
		w.config.ExactClock = true
		group := w.found(3)
		m, id := group[1], group[1].view().Self.ID
		group[0].sendSome(3)
		m.kill()
		group[0].sendSome(20)
		group[0].skew.Store(int64(2 * time.Hour))
		time.Sleep(15 * time.Second) // Also for the first copies to let go of their segments.
		group[0].sendSome(20)

		// The leader learns nothing of it, or it would take the later starts for old copies.
		var mu sync.Mutex
		var cuts []*disk.Disk
		d, rng, copying := m.disk, w.ownRNG(), false
		d.Intercept(func(op disk.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if copying = copying || op.Is(disk.Create, "joining.new"); copying {
				cuts = append(cuts, d.PowerCut(rng))
			}
			if copying && op.Is(disk.Write, "log/meta.1") {
				copying = false
				m.host.Die()
			}
			return nil
		})
		m.start()
		w.eventually("the copy is made", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(cuts) > 0 && !copying
		})
		for _, left := range cuts {
			m.kill()
			m.disk = left
			// Each start ends before it acknowledges anything, as above.
			left.Intercept(func(op disk.Op) error {
				if op.Is(disk.Remove, "joining") {
					m.host.Die()
				}
				return nil
			})
			before := strings.Count(w.told(), "copying")
			m.start()
			w.eventually("the copy is made", func() bool { return m.node().HasData() && strings.Count(w.told(), "copying") > before })
		}
		m.kill()
		m.start()
		w.settle()
		if w.mustAgree(); m.view().Self.ID != id || len(cuts) < 30 {
			w.Errorf("its id went from %d to %d in %d cuts", id, m.view().Self.ID, len(cuts))
		}
	})
}
