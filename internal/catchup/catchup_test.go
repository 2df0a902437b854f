package catchup_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/catchup"
)

// Unhindered, a reader passes 100,000 messages a second.
const (
	readSize = 100
	readTime = time.Millisecond
	deep     = 1 << 30
)

type scene struct {
	cores, readers int
	// sends is in messages a second.
	sends, left int64
	// think is how long a reader takes to ask again.
	think time.Duration
}

// play returns the slowest reader's messages a second, and the longest pause.
func (s scene) play() (slowest int64, longest time.Duration) {
	const seconds = 3
	start := time.Now()
	gate := catchup.NewGate(s.cores, func() int64 { return int64(time.Since(start)) * s.sends / int64(time.Second) })
	var all sync.WaitGroup
	var mu sync.Mutex
	slowest = deep
	for range s.readers {
		all.Go(func() {
			var reader catchup.Reader
			var passed int64
			var most time.Duration
			for ; time.Since(start) < seconds*time.Second; passed += readSize {
				time.Sleep(readTime)
				pause := gate.Pause(&reader, catchup.Read{Took: readTime, Passed: readSize, Left: s.left})
				most = max(most, pause)
				time.Sleep(max(pause, s.think)) // It has its reply before the pause.
			}
			mu.Lock()
			defer mu.Unlock()
			slowest, longest = min(slowest, passed/seconds), max(longest, most)
		})
	}
	all.Wait()
	return slowest, longest
}

func TestReadersGiveWayOnlyAsFarAsTheyCanAfford(t *testing.T) {
	for _, c := range []struct {
		name string
		scene
		least, most int64
	}{
		{"nobody sends", scene{cores: 1, readers: 1, left: deep}, 100_000, 100_000},
		{"near the tail", scene{cores: 1, readers: 1, sends: 1000, left: 2 * readSize}, 100_000, 100_000},
		{"far behind", scene{cores: 1, readers: 1, sends: 1000, left: deep}, 24_000, 26_000},
		{"a send now and then", scene{cores: 1, readers: 1, sends: 2, left: deep}, 95_000, 99_900},
		{"cores to spare", scene{cores: 4, readers: 1, sends: 1000, left: deep}, 100_000, 100_000},
		{"two share the time", scene{cores: 1, readers: 2, sends: 1000, left: deep}, 11_000, 14_000},
		{"slow by itself", scene{cores: 1, readers: 1, sends: 1000, left: deep, think: 4 * readTime}, 20_000, 20_000},
		{"twice as fast as busy senders", scene{cores: 1, readers: 1, sends: 30_000, left: deep}, 59_000, 61_000},
		{"and so is each of many", scene{cores: 1, readers: 10, sends: 30_000, left: deep}, 58_000, 62_000},
		{"senders that outrun it", scene{cores: 1, readers: 1, sends: 200_000, left: deep}, 99_000, 100_000},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rate, longest := c.play()
				if rate < c.least || rate > c.most || longest > 10*time.Millisecond {
					t.Fatalf("%d messages a second with pauses of up to %v, want %d to %d", rate, longest, c.least, c.most)
				}
			})
		})
	}
}
