package bench

import (
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// Result is what a workload measured.
type Result struct {
	Messages  int64         `json:"messages"`
	Elapsed   time.Duration `json:"elapsed_ns"`
	Rate      float64       `json:"messages_per_second"`
	BodyRate  float64       `json:"body_bytes_per_second"`
	WorstRate float64       `json:"slowest_second_messages,omitzero"` // Needs a whole second to have passed.
	Latency   Percentiles   `json:"latency"`
	Failures  []Failure     `json:"failures,omitempty"` // In order of code.

	Early    int64         `json:"early,omitzero"`       // Timers that came before they were due.
	Earliest time.Duration `json:"earliest_ns,omitzero"` // By how much, at worst.
	Missing  int64         `json:"missing,omitzero"`     // Messages that were sent or committed, and reached no queue.
	Matches  int64         `json:"matches,omitzero"`     // Messages that a filter let through.
}

// Percentiles describe a set of latencies, to three significant digits.
type Percentiles struct {
	P50  time.Duration `json:"p50_ns"`
	P99  time.Duration `json:"p99_ns"`
	P999 time.Duration `json:"p999_ns"`
	Max  time.Duration `json:"max_ns"`
}

// Failure counts the messages whose send got one reply code other than success.
type Failure struct {
	Code     wire.Code `json:"code"`
	Messages int64     `json:"messages"`
	Remark   string    `json:"remark"` // Of the first such reply.
}

// Over restates r for its messages having taken that long.
func (r Result) Over(elapsed time.Duration) Result {
	rate := perSecond(r.Messages, elapsed)
	if r.Rate > 0 {
		r.BodyRate *= rate / r.Rate
	}
	r.Elapsed, r.Rate, r.WorstRate = elapsed, rate, 0
	return r
}

// Failed returns how many messages were refused.
func (r Result) Failed() (messages int64) {
	for _, failure := range r.Failures {
		messages += failure.Messages
	}
	return messages
}

// Progress describes a workload that is still running.
type Progress struct {
	Elapsed  time.Duration
	Messages int64   // So far.
	Failed   int64   // So far.
	Rate     float64 // Since the previous report.
}
