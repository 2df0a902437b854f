package kafkaload

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/apogeemq/apogee/internal/bench"
)

// run counts what the connections of one workload do, up to its limit.
type run struct {
	limit bench.Limit
	began time.Time
	taken atomic.Int64

	mu        sync.Mutex
	records   int64
	latencies *hdrhistogram.Histogram
}

// measure runs workers side by side, each until it returns. The first error calls stop, to end the others.
func measure(limit bench.Limit, workers []func(*run) error, stop func()) (bench.Result, error) {
	if limit.Duration <= 0 && limit.Messages <= 0 {
		return bench.Result{}, errors.New("a run needs a duration or a count of records")
	}
	r := &run{limit: limit, latencies: hdrhistogram.New(1, int64(time.Hour), 3), began: time.Now()}
	outcomes := make(chan error)
	for _, work := range workers {
		go func() { outcomes <- work(r) }()
	}
	var err error
	for range workers {
		if err = cmp.Or(err, <-outcomes); err != nil {
			stop()
		}
	}
	elapsed := time.Since(r.began)
	at := func(percentile float64) time.Duration { return time.Duration(r.latencies.ValueAtQuantile(percentile)) }
	return bench.Result{
		Messages: r.records, Elapsed: elapsed, Rate: float64(r.records) / elapsed.Seconds(),
		Latency: bench.Percentiles{P50: at(50), P99: at(99), P999: at(99.9), Max: at(100)},
	}, err
}

// take reports whether the limit allows a request for so many records.
func (r *run) take(records int, now time.Time) bool {
	select {
	case <-r.limit.Stop:
		return false
	default:
	}
	if r.limit.Duration > 0 && now.Sub(r.began) >= r.limit.Duration {
		return false
	}
	return r.limit.Messages == 0 || r.taken.Add(int64(records))-int64(records) < r.limit.Messages
}

func (r *run) note(records int, latency time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records += int64(records)
	_ = r.latencies.RecordValue(int64(latency)) // No request takes an hour.
}
