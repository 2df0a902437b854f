package pop

import (
	"runtime"
	"testing"
)

// BenchmarkMillionMessageGroups has one message of each in flight, which is what costs most.
func BenchmarkMillionMessageGroups(b *testing.B) {
	const million, queues = 1_000_000, 8
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before, f, holder := inUse(), newFeed(nil), &Holder{ClientID: "a"}
	for i := range million {
		f.place(int32(i%queues), int64(i), Terms{Until: 1, Holder: holder, Attempts: 1}, &lane{key: uint64(i)})
		f.unsaved = unsaved{}
	}
	size := inUse() - before
	for b.Loop() {
		f.Standings()
	}
	b.ReportMetric(size/million, "B/message")
}
