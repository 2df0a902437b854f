package bench

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/wire"
)

const longestLatency = time.Hour

// meter adds up what the connections of one run observe.
type meter struct {
	start time.Time

	mu        sync.Mutex
	messages  int64
	bodyBytes int64
	failed    int64
	early     int64
	earliest  time.Duration
	failures  map[wire.Code]Failure
	latencies *hdrhistogram.Histogram
	rates     []float64 // Of each whole second.
}

// task is one goroutine's share of a workload.
type task func(ctx context.Context, m *meter) error

// measure runs tasks until all are done or one fails. The result covers what
// was done, even beside an error.
func (t *Topic) measure(ctx context.Context, tasks ...task) (Result, error) {
	m := &meter{
		start:     time.Now(),
		failures:  map[wire.Code]Failure{},
		latencies: hdrhistogram.New(1, int64(longestLatency), 3),
	}
	ctx, abort := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer abort(nil)
	watcher.Go(func() { abort(m.watch(ctx, t.OnProgress)) })

	group, taskCtx := errgroup.WithContext(ctx)
	for _, run := range tasks {
		group.Go(func() error { return run(taskCtx, m) })
	}
	err := group.Wait()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx) // The tasks saw only their connections close.
	}
	return m.result(), err
}

// now is the run's own clock.
func (m *meter) now() time.Duration { return time.Since(m.start) }

func (m *meter) succeed(messages, bodyBytes int, latency time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.messages += int64(messages)
	m.bodyBytes += int64(bodyBytes)
	if latency < 0 { // Only a timer's can be.
		m.early, m.earliest = m.early+int64(messages), max(m.earliest, -latency)
	}
	_ = m.latencies.RecordValue(int64(min(max(latency, 0), longestLatency))) // Fails only out of range.
}

func (m *meter) fail(messages int, reply *wire.Frame) {
	m.mu.Lock()
	defer m.mu.Unlock()
	failure, seen := m.failures[reply.Code]
	if !seen {
		failure = Failure{Code: reply.Code, Remark: reply.Remark}
	}
	failure.Messages += int64(messages)
	m.failures[reply.Code] = failure
	m.failed += int64(messages)
}

// watch reports progress until ctx ends or the run stalls.
func (m *meter) watch(ctx context.Context, report func(Progress)) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var previous, lastActive Progress
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		current := m.endSecond(previous)
		if report != nil {
			report(current)
		}
		if current.Messages+current.Failed > previous.Messages+previous.Failed {
			lastActive = current
		} else if current.Elapsed-lastActive.Elapsed >= patience {
			return fmt.Errorf("the broker has answered nothing for %v", patience)
		}
		previous = current
	}
}

func (m *meter) endSecond(previous Progress) Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	current := Progress{Elapsed: m.now(), Messages: m.messages, Failed: m.failed}
	current.Rate = perSecond(current.Messages-previous.Messages, current.Elapsed-previous.Elapsed)
	m.rates = append(m.rates, current.Rate)
	return current
}

func (m *meter) result() Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	elapsed := m.now()
	percentile := func(p float64) time.Duration { return time.Duration(m.latencies.ValueAtPercentile(p)) }
	result := Result{
		Messages: m.messages,
		Elapsed:  elapsed,
		Early:    m.early,
		Earliest: m.earliest,
		Rate:     perSecond(m.messages, elapsed),
		BodyRate: perSecond(m.bodyBytes, elapsed),
		Latency:  Percentiles{P50: percentile(50), P99: percentile(99), P999: percentile(99.9), Max: percentile(100)},
	}
	if len(m.rates) > 0 {
		result.WorstRate = slices.Min(m.rates)
	}
	for _, code := range slices.Sorted(maps.Keys(m.failures)) {
		result.Failures = append(result.Failures, m.failures[code])
	}
	return result
}

func perSecond(count int64, elapsed time.Duration) float64 {
	return float64(count) / max(elapsed, 1).Seconds()
}
