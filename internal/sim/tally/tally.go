// Package tally counts what all runs of a simulation did, for the report of a verbose one.
package tally

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
)

var (
	mu     sync.Mutex
	counts = map[string]int{}
)

// Add may be called by any goroutine.
func Add(what string, n int) {
	mu.Lock()
	defer mu.Unlock()
	counts[what] += n
}

// Report prints the counts if the tests are verbose, in lines that cmd/seeds adds up.
func Report() {
	mu.Lock()
	defer mu.Unlock()
	if !testing.Verbose() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("count %d %s\n", counts[what], what)
	}
}
