// Package catchup has readers that are far behind give way to senders.
//
// Such a reader asks again at once, so it would keep a core and the disk busy,
// and each step of a send would queue behind it. While messages arrive, all of them
// together get a share of the time, in short slices.
package catchup

import (
	"sync"
	"time"
)

const (
	// Reading may take one part in stretch of the cores' time. Writing the replies takes up to as much again.
	stretch = 4
	// burst is the unused time that is made up for, since a short sleep lasts longer than asked.
	burst = 500 * time.Microsecond
	// farBehind is how many more reads of the same size make a backlog.
	farBehind = 8
	// quiet is how long after the last message readers have all the time again.
	quiet = 20 * time.Millisecond
	// longestPause keeps a reader's other requests from waiting long.
	longestPause = 10 * time.Millisecond
	// A reader pauses only while, in the current period, it has read gain times as
	// many messages as have arrived in all queues. So pauses never keep it behind.
	gain   = 2
	period = time.Second
)

// Gate divides the time. It is safe for concurrent use.
type Gate struct {
	cores   time.Duration
	arrived func() int64

	mu sync.Mutex
	// seen is the count of arrivals at the last look, and grew is when that had last changed.
	seen int64
	grew time.Time
	// paid is when the reads so far will have been within the share.
	paid time.Time
}

// NewGate takes a function that counts all messages that have been stored so far.
func NewGate(cores int, arrived func() int64) *Gate {
	return &Gate{cores: time.Duration(cores), arrived: arrived, seen: arrived()}
}

// Reader is what a Gate knows of one connection. Its zero value is ready.
type Reader struct {
	// The current period's start, the count of arrivals then, and the messages passed since.
	since           time.Time
	arrived, passed int64
}

// Read is one that has just ended.
type Read struct {
	Took time.Duration
	// Passed counts messages whether or not a filter took them. Left are those behind them.
	Passed, Left int64
}

// Pause returns how long a reader should wait before its next read.
func (g *Gate) Pause(r *Reader, read Read) time.Duration {
	if read.Passed <= 0 || read.Left < farBehind*read.Passed {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now, arrived := time.Now(), g.arrived()
	if arrived != g.seen {
		g.seen, g.grew = arrived, now
	}
	if now.Sub(r.since) >= period {
		*r = Reader{since: now, arrived: arrived}
	}
	if r.passed += read.Passed; now.Sub(g.grew) >= quiet {
		return 0
	}
	owed := min(max(g.paid.Sub(now), -read.Took-burst)+read.Took*stretch/g.cores, longestPause)
	if g.paid = now.Add(owed); owed <= 0 || r.passed < gain*(arrived-r.arrived) {
		return 0
	}
	return owed
}
