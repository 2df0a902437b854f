//go:build unix

package faults

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/test/harness"
)

func TestKillUnderLoadAndInRecoveryLosesNothing(t *testing.T) {
	const rounds, leastSends = 12, 50
	// The cap makes segments small, and the load stays well below it.
	b := serve(t, harness.ApogeeConfig{Flags: []string{"--max-size", "64MiB"}})
	killedInRecovery := 0
	for range rounds {
		var load errgroup.Group
		rng := rand.New(rand.NewPCG(b.rng.Uint64(), 0))
		load.Go(func() error { return endlessLoad.Run(b.target, rng) })
		b.awaitSends(leastSends + b.rng.IntN(200))
		b.Kill()
		b.target.History.Fault()
		must(t, load.Wait())
		b.mustCheckOut()

		// Each start is given a little longer, until one gets through.
		for limit := time.Millisecond; b.Restart(within(t, limit)) != nil; limit += time.Duration(b.rng.Int64N(int64(limit / 3))) {
			if killedInRecovery++; limit > patience/10 {
				t.Fatalf("no start got through:\n%s", b.Logs())
			}
		}
		b.verify(history.Floor{})
	}
	b.verify(history.Floor{Sends: rounds * leastSends, Commits: rounds, Faults: rounds})
	if t.Logf("%d sends, %d kills under load, %d in a start", b.acknowledged(), rounds, killedInRecovery); killedInRecovery == 0 {
		t.Error("no start was killed")
	}
}

func TestTerminateAcknowledgesAllThatItStored(t *testing.T) {
	const rounds, senders = 3, 16
	b := serve(t, harness.ApogeeConfig{})
	for range rounds {
		var load errgroup.Group
		for range senders {
			load.Go(b.sendUntilDisconnected)
		}
		b.awaitSends(500)
		b.terminate()
		b.target.History.Fault()
		must(t, load.Wait())
		b.mustCheckOut()

		b.restart()
		c, err := b.target.Connect()
		must(t, err)
		stored, err := c.Do(client.Pull(steadyQueue, 0, client.PullOptions{}))
		must(t, errors.Join(err, c.Close()))
		if stored.Max != int64(b.acknowledged()) {
			t.Fatalf("%d messages are stored, and %d were acknowledged", stored.Max, b.acknowledged())
		}
	}
	b.verify(history.Floor{Faults: rounds})
}

func (b *broker) sendUntilDisconnected() error {
	c, err := b.target.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	for err == nil {
		_, err = c.Pipeline(b.target.Send(steadyQueue, 100), b.target.Send(steadyQueue, 1000))
	}
	if errors.Is(err, client.ErrDisconnected) {
		return nil
	}
	return err
}
