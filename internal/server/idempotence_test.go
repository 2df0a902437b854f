package server_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/recordbatch"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/sim/disk"
)

// numbered is a batch of producer 1.
func numbered(epoch int16, sequence int32, words string) []byte {
	return recordbatch.Build(recordbatch.Producer{ID: 1, Epoch: epoch, Sequence: sequence}, recordsOf(words)...)
}

func (r *rig) storesAt(want int64, batch []byte) {
	r.Helper()
	equal(r, "the offset", r.storeBatch(batch), want)
}

func (r *rig) refusesBatch(kind error, batch []byte) {
	r.Helper()
	if _, err := r.tryBatch(batch); !errors.Is(err, kind) {
		r.Fatalf("got %v, want %v", err, kind)
	}
}

func TestProducersBatchesAreStoredOnceAndInOrder(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"running": func(*rig) {}, "killed": (*rig).Kill, "sealed": (*rig).closeSegment,
		"sealed and killed": func(r *rig) { r.closeSegment(); r.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.storesAt(0, numbered(0, math.MaxInt32-2, "a b"))
				between(r)
				r.refusesBatch(broker.ErrOutOfSequence, numbered(0, 1, "gap"))
				r.storesAt(2, numbered(0, math.MaxInt32, "c d"))
				for i := range int32(3) {
					r.storesAt(4+int64(i), numbered(0, 1+i, "e"))
				}
				between(r)
				r.storesAt(0, numbered(0, math.MaxInt32-2, "a b"))
				r.refusesBatch(broker.ErrOutOfSequence, numbered(0, math.MaxInt32-2, "a"))
				r.storesAt(7, numbered(0, 4, "f"))
				between(r)
				r.refusesBatch(broker.ErrOutOfSequence, numbered(0, math.MaxInt32-2, "a b"))
				r.storesAt(2, numbered(0, math.MaxInt32, "c d"))
				r.refusesBatch(broker.ErrOutOfSequence, numbered(1, 5, "g"))
				r.storesAt(8, numbered(1, 0, "g"))
				between(r)
				r.refusesBatch(broker.ErrOldEpoch, numbered(0, 5, "old"))
				r.storesAt(8, numbered(1, 0, "g"))
				r.storesAt(9, numbered(1, 1, "h"))
				r.storesAt(10, recordbatch.Build(recordbatch.Producer{ID: 2, Sequence: 1}, recordsOf("i")...))
				equal(r, "stored", r.fetchValues(0), "a b c d e e e f g h i")
				equal(r, "the journey", outline(r.journey("g")), "queued(sent stored resent)")
			}, smallSegments)
		})
	}
}

func TestRetryOfAnUnsyncedBatchWaitsForItsCommit(t *testing.T) {
	run(t, func(r *rig) {
		synced := make(chan struct{})
		defer r.Disk.Intercept(func(op disk.Op) error {
			if op.Is(disk.Sync, "log/*.log") {
				<-synced
			}
			return nil
		})()
		answers := make(chan string, 2)
		for range 2 {
			go func() { answers <- fmt.Sprint(r.tryBatch(numbered(0, 0, "a"))) }()
			time.Sleep(100 * time.Millisecond)
		}
		early := len(answers)
		close(synced)
		equal(r, "answers before the sync", early, 0)
		equal(r, "answers", <-answers+<-answers, "0 <nil>0 <nil>")
		equal(r, "stored", r.fetchValues(0), "a")
	})
}

func TestProducerThatRetriesThroughPowerCutsLosesAndRepeatsNothing(t *testing.T) {
	const inFlight = 5
	run(t, func(r *rig) {
		rng, padding := rand.New(rand.NewPCG(1, 0)), strings.Repeat("x", 200)
		words := func(batch int32) string { return fmt.Sprintf("%d %d%s", batch, batch, padding) }
		acknowledged := int32(0)
		for range 12 {
			var commits []*broker.Commit
			for batch := acknowledged; batch < acknowledged+inFlight; batch++ {
				offset, commit, err := r.popBroker().Produce(&broker.Produce{Topic: topic, Batch: numbered(0, 2*batch, words(batch))})
				equal(r, "the outcome", fmt.Sprint(offset, err), fmt.Sprint(2*batch, nil))
				if commits = append(commits, commit); rng.IntN(2) == 0 {
					commit.Then(func(error) {})
					time.Sleep(time.Millisecond)
				}
			}
			heard := rng.IntN(inFlight)
			r.logged(commits[heard], nil)
			acknowledged += int32(heard) + 1
			left := r.Disk.PowerCut(rng)
			r.Stop()
			r.Disk = left
			r.Start()
		}
		var want []string
		for batch := range acknowledged + inFlight {
			if want = append(want, words(batch)); batch >= acknowledged {
				r.storesAt(2*int64(batch), numbered(0, 2*batch, words(batch)))
			}
		}
		equal(r, "stored", r.fetchValues(0), strings.Join(want, " "))
	}, smallSegments)
}

func TestProducerIsRememberedPastRetentionUntilItHasBeenIdleForADay(t *testing.T) {
	run(t, func(r *rig) {
		r.storesAt(0, numbered(0, 0, "a"))
		r.closeSegment()
		r.sleepSwitchedOff(23 * time.Hour)
		r.closeSegment()
		r.Kill()
		equal(r, "the batch is kept", r.hasFirstSegment(), false)
		r.storesAt(0, numbered(0, 0, "a"))
		r.sleepSwitchedOff(2 * time.Hour)
		r.closeSegment()
		r.closeSegment()
		r.storesAt(1, numbered(0, 40, "b"))
	}, smallSegments, func(c *server.Config) { c.Retention = time.Hour })
}

func TestEachNewLeaderKnowsTheProducersEvenFromACopy(t *testing.T) {
	const retention = 20 * time.Second
	runCluster(t, func(m *masters) {
		lead := func(name string) {
			m.giveLead(name)
			m.Server = m.running[name]
		}
		lead("a")
		m.stopMaster("c")
		m.storesAt(0, numbered(0, 0, "a b"))
		lead("b")
		m.storesAt(0, numbered(0, 0, "a b"))
		m.storesAt(2, numbered(0, 2, "c"))
		m.closeSegment()
		time.Sleep(2 * retention)
		m.storesAt(3, numbered(0, 3, "d"))
		equal(m, "what is kept", fmt.Sprint(m.popBroker().Bounds(topic, 0)), "3 4 <nil>")

		m.startMaster("c")
		time.Sleep(3 * time.Second)
		lead("c")
		m.storesAt(0, numbered(0, 0, "a b"))
		m.storesAt(3, numbered(0, 3, "d"))
		m.storesAt(4, numbered(0, 4, "e"))
		equal(m, "stored", m.fetchValues(3), "d e")
		m.Server = m.running["a"]
		m.refusesBatch(broker.ErrUnavailable, numbered(0, 3, "d"))
	}, smallSegments, func(c *server.Config) { c.Retention = retention })
}
