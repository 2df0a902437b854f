package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// minThreads keeps clients served, and entries applied, while a thread waits
	// for the disk, also on one CPU.
	minThreads = 3
	// heapGrowth is in percent. Most of a large heap is the table of recent sends, which
	// has no pointers: collecting often costs little, and doubling it would cost much.
	heapGrowth = 20
	// minGrowth spaces collections out. In a group Raft copies each entry, and with so little
	// live data the collector would run every few megabytes of messages.
	minGrowth = 36 << 20
	// stackGrowth is a multiple of the stacks in use. They are the dearest to scan, and a gRPC
	// client's connection has five.
	stackGrowth = 4
	// runtimeFloor is the least heap that Go aims for, at 100 percent.
	runtimeFloor = 4 << 20
	// startSettled is when the garbage of the start is given back. An idle broker would keep it for minutes.
	startSettled = 500 * time.Millisecond
)

// pacing is for the process, in which tests serve many times.
var pacing sync.Once

func tuneRuntime() error {
	if runtime.GOMAXPROCS(0) < minThreads {
		runtime.GOMAXPROCS(minThreads)
	}
	if os.Getenv("GOGC") == "" {
		pacing.Do(paceCollector)
	}
	time.AfterFunc(startSettled, debug.FreeOSMemory)
	return heedMemoryCap()
}

// paceCollector sets the next collection's goal, and runs again after it.
func paceCollector() {
	// The percentage is of these three together.
	parts := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(parts)
	stacks := parts[1].Value.Uint64()
	base := parts[0].Value.Uint64() + stacks + parts[2].Value.Uint64()
	debug.SetGCPercent(heapGrowth + int(100*(minGrowth+stackGrowth*stacks)/max(base, runtimeFloor)))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
