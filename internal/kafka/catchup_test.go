package kafka_test

import (
	"runtime"
	"testing"
	"time"
)

func TestFetchesFarBehindGiveWayToProducers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // With cores to spare, one reader never pauses.
	run(t, func(r *rig) {
		producer, reader := r.connect(), r.connect()
		for range 4 {
			producer.store("orders", "a", "b", "c", "d")
		}
		producer.store("orders", make([]string, 100)...)
		r.Disk.DelayMappedReads(200 * time.Microsecond)
		drain := func(produces bool) time.Duration {
			time.Sleep(time.Second)
			if produces {
				producer.store("orders", "new")
			}
			began := time.Now()
			for batch := range int64(4) {
				request := fetchFrom("orders", 0, 4*batch)
				request.MaxBytes = 1
				equal(r, "fetched", reader.read(request), "a b c d")
			}
			return time.Since(began)
		}
		drain(false) // It notices the backlog's own arrival.
		alone := drain(false)
		if beside := drain(true); beside < 2*alone || beside > 4*alone || alone == 0 {
			r.Fatalf("the fetches take %v beside a produce, and %v alone", beside, alone)
		}
	})
}
