package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/apogeemq/apogee/internal/sim/tally"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of each simulation")
	seedCount = flag.Uint64("seeds", 1, "how many seeds each simulation runs")
)

func TestMain(m *testing.M) {
	m.Run()
	tally.Report()
}

// A run is one scenario with one seed, on fake time.
type run struct {
	*testing.T
	rng *rand.Rand
}

// simulate runs a scenario once for each seed. A goroutine that outlives it fails the test.
func simulate(t *testing.T, scenario func(run)) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		passed := t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { scenario(run{t, rand.New(rand.NewPCG(seed, 0))}) })
		})
		if !passed {
			t.Logf("replay: go test ./internal/sim -run '^%s$' -seed %d -count 20", t.Name(), seed)
		}
	}
}

func pick[T any](r run, from []T) T { return from[r.rng.IntN(len(from))] }
