package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// minThreads keeps clients served, and entries applied, while a thread waits
	// for the disk, also on one CPU.
	minThreads = 3
	// heapGrowth is in percent. Most of a large heap is the table of recent sends, which
	// has no pointers: collecting often costs little, and doubling it would cost much.
	heapGrowth = 30
	// heapFloor spaces collections out, to 32 MiB at least. Raft copies each entry, and with
	// so little live data the collector would run every few megabytes of messages.
	heapFloor = 32 << 20 * 100 / heapGrowth
)

// tuneRuntime returns memory that the caller must keep alive. It is never
// touched, so it takes no room.
func tuneRuntime() (ballast []byte) {
	if runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
	if os.Getenv("GOGC") != "" {
		return nil
	}
	debug.SetGCPercent(heapGrowth)
	return make([]byte, heapFloor)
}
