package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// edits take chance out of Go's runtime, for one process on one thread without
// garbage collection. They are applied to copies, through the build's overlay.
var edits = []struct{ file, old, new string }{
	// The keys of hash functions, and the heap's address.
	{"rand.go", "\tglobalRand.state.Init(*seed)\n", "\tclear(seed[:])\n\tglobalRand.state.Init(*seed)\n"},
	// The order of maps, and math/rand.
	{"rand.go", "\nfunc rand() uint64 {\n", "\nfunc rand() uint64 {\n\tif getg().bubble != nil {\n\t\treturn bubbleRand()\n\t}\n"},
	{"rand.go", "\nvar readRandomFailed bool\n", `
var readRandomFailed bool

var bubbleDraws uint64

//go:nosplit
func bubbleRand() uint64 {
	bubbleDraws += 0x9E3779B97F4A7C15
	hi, lo := math.Mul64(bubbleDraws, bubbleDraws^0xE7037ED1A0B428DB)
	return hi ^ lo
}
`},
	// The choice among ready channels, and among timers that are due together.
	{"select.go", "cheaprandn(uint32(norder + 1))", "randn(uint32(norder + 1))"},
	{"time.go", "t.rand = cheaprand()", "t.rand = uint32(bubbleRand())"},
	// Whether a goroutine that is woken runs first, so that more orders are tried.
	{"proc.go", "if randomizeScheduler && next && randn(2) == 0 {", "if gp.bubble != nil && next && bubbleRand()%2 == 0 {"},
	// What depends on real time: preemption and the hand-off in a system call, the scheduler's turn for its global queue, and a mutex's patience.
	{"proc.go", "if retake(now) != 0 {", "if false {"},
	{"proc.go", "if pp.schedtick%61 == 0 && ", "if false && "},
	{"sema.go", "func internal_sync_nanotime() int64 {\n\treturn nanotime()", "func internal_sync_nanotime() int64 {\n\treturn 1"},
	// A thread that is made on demand would shift the heap, and so the order of maps with pointers as keys.
	{"proc.go", "\t// Lock the main goroutine onto this", `
	const spareThreads = 4
	for range spareThreads {
		systemstack(func() { newm(func() { stopm(); schedule() }, nil, -1) })
	}
	for idle := int32(0); idle < spareThreads; osyield() {
		lock(&sched.lock)
		idle = sched.nmidle
		unlock(&sched.lock)
	}
	// Lock the main goroutine onto this`},
}

// exactEnvironment is what the edits rely on.
var exactEnvironment = []string{"GOMAXPROCS=1", "GOGC=off", "GODEBUG=asyncpreemptoff=1"}

// writeOverlay returns the path of the overlay's description.
func writeOverlay(goRoot, dir string) (string, error) {
	replace := map[string]string{}
	for _, edit := range edits {
		original, copied := filepath.Join(goRoot, "src", "runtime", edit.file), filepath.Join(dir, edit.file)
		from := original
		if replace[original] != "" {
			from = copied
		}
		source, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if strings.Count(string(source), edit.old) != 1 {
			return "", fmt.Errorf("%s does not have %q exactly once; adapt the edits to this release of Go", original, edit.old)
		}
		if err := os.WriteFile(copied, []byte(strings.Replace(string(source), edit.old, edit.new, 1)), 0o600); err != nil {
			return "", err
		}
		replace[original] = copied
	}
	description, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, description, 0o600)
}
