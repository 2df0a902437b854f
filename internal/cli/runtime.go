package cli

import "runtime"

const (
	// minThreads keeps clients served, and entries applied, while a thread waits
	// for the disk, also on one CPU.
	minThreads = 3
	// heapFloor spaces collections out. Raft copies each entry, and with so little
	// live data the collector would run every few megabytes of messages.
	heapFloor = 32 << 20
)

// tuneRuntime returns memory that the caller must keep alive. It is never
// touched, so it takes no room.
func tuneRuntime() (ballast []byte) {
	if runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
	return make([]byte, heapFloor)
}
