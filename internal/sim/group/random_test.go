package group

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/sim/tally"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 8, "how many seeds to run")
)

func TestMain(m *testing.M) {
	m.Run()
	tally.Report()
}

// endless outlasts every jump of a clock.
const endless = 1000 * time.Hour

// TestRandomFaults gives every fourth seed to held messages, which take longer.
func TestRandomFaults(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed) // Raft draws its timeouts from there.
			switch seed % 4 {
			case 0:
				inWorld(t, seed, 20*time.Second, holdThroughFaults)
			case 2:
				inWorld(t, seed, endless, sendThroughFaults)
			default:
				// So short that a member which is cut off falls behind the leader's log.
				inWorld(t, seed, 2*time.Second, sendThroughFaults)
			}
		})
	}
}

// workThrough runs a workload while the nemesis acts, and returns when the group is whole again.
func (n *nemesis) workThrough(pause time.Duration, run func(client.Roaming, client.Target, *rand.Rand) error) {
	n.Helper()
	n.found(3)
	done, breach := make(chan struct{}), make(chan error, 1)
	target, rng := n.Target, n.ownRNG()
	workload := client.Roaming{Members: n.brokerPorts, Done: done, Pause: pause, MaxBody: 400}
	// A broker knows a send again only while it has the first copy.
	if n.config.Retention == endless {
		workload.Reigns, workload.Resent = n.reigns, func() { tally.Add("sends repeated to a new leader", 1) }
	}
	go func() { breach <- run(workload, target, rng) }()
	func() {
		defer close(done)
		time.Sleep(500 * time.Millisecond)
		n.harm(3, 4*time.Second)
		time.Sleep(500 * time.Millisecond)
	}()
	n.must("workload", <-breach)
	n.eventually("the group is whole", func() bool {
		n.mustAllBeWell()
		return n.isWhole()
	})
	// Requests in doubt may still be on their way, and elections too.
	time.Sleep(3 * time.Second)
	n.settle()
}

func (w *world) conclude() {
	w.Helper()
	w.mustAllBeWell()
	w.mustAgree()
	story := w.told()
	for what, words := range map[string]string{
		"members that fell behind the log": "too far behind", "roster changes": "the roster has changed", "hand-overs": "handed over",
	} {
		tally.Add(what, strings.Count(story, words))
	}
	tally.Add("terms with a leader", w.reigns())
	tally.Add("operations", len(w.History.Ops()))
	tally.Add("sends in doubt", w.History.Count(history.Send, history.Unknown))
	w.Logf("fingerprint %08x", crc32.ChecksumIEEE(fmt.Append(nil, story, w.History.Ops())))
}

func sendThroughFaults(w *world) {
	n := nemesis{world: w, longestJump: 48 * time.Hour}
	n.workThrough(200*time.Millisecond, client.Roaming.Run)
	var excused []history.Flaw
	if n.jumped && w.config.Retention != endless {
		// Retention goes by the leader's clock.
		excused = append(excused, history.ExpiredEarly, history.NotFound, history.Unreadable)
	}
	w.must("history", w.judge(history.Floor{Sends: 5, Faults: 3}, excused...).Err())
	w.conclude()
}

func holdThroughFaults(w *world) {
	const longestJump = 3 * time.Second
	w.config.MaxHeld, w.config.DelayLevels = 1<<20, client.DelayLevels
	n := nemesis{world: w, longestJump: longestJump}
	n.workThrough(time.Second, client.Roaming.RunHeld)
	w.must("drain", w.Drain(w.ownRNG(), client.DrainTime+2*longestJump))
	// A deposed leader may ask about a transaction once more, and the answer changes nothing.
	excused := []history.Flaw{history.AskedTooLate}
	if n.jumped {
		// So do timers.
		excused = append(excused, history.Early, history.FalseRefusal, history.ExpiredEarly)
	}
	w.must("history", w.History.CheckHeld().Without(excused...).Err())
	w.must("quota", w.ProveQuotaFree(w.config.MaxHeld))
	w.conclude()
}
