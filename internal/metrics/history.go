package metrics

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

const (
	sampleEvery = 5 * time.Second
	keptSamples = int(time.Hour / sampleEvery)
	// restFactor keeps the reading of levels to a hundredth of a core, however many groups there are.
	restFactor = 100
	// maxRest keeps one reading that stalled from freezing the charts and the disk's forecast.
	maxRest = 2 * time.Minute
	// minTrend is how long the disk must have been watched for a forecast.
	minTrend = time.Minute
)

// Sample is one point of the charts. Rates are per second since the sample before.
type Sample struct {
	// Time is a multiple of 5 s, so that the samples of several brokers can be summed.
	Time           time.Time `json:"time"`
	Sent           float64   `json:"sent"`
	SentBytes      float64   `json:"sentBytes"`
	Delivered      float64   `json:"delivered"`
	DeliveredBytes float64   `json:"deliveredBytes"`
	// These are seconds, and 0 where nothing was measured.
	CommitP50 float64 `json:"commitP50"`
	CommitP99 float64 `json:"commitP99"`
	SyncP99   float64 `json:"syncP99"`

	Lag      int64 `json:"lag"`
	LogBytes int64 `json:"logBytes"`
	DiskRoom int64 `json:"diskRoom"`
}

type history struct {
	mu      sync.Mutex
	samples []Sample
}

// totals are the running sums, whose differences make a sample.
type totals struct {
	time                                       time.Time
	sent, sentBytes, delivered, deliveredBytes int64
	commits, syncs                             *dto.Histogram
}

func (s *Set) totals() totals {
	return totals{
		time.Now(), s.sent.total.messages.Load(), s.sent.total.bytes.Load(), s.delivered.total.messages.Load(), s.delivered.total.bytes.Load(),
		snapshot(s.commits), snapshot(s.syncs),
	}
}

func snapshot(h prometheus.Histogram) *dto.Histogram {
	var m dto.Metric
	_ = h.Write(&m) // A histogram's never fails.
	return m.GetHistogram()
}

// Watch keeps the last hour's samples, until ctx ends.
func (s *Set) Watch(ctx context.Context, source Source) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	var levels Levels
	var restUntil time.Time
	for before := s.totals(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := s.totals()
		s.calendar.note(now)
		if !now.time.Before(restUntil) {
			levels, _ = source(ctx) // A scrape reports the error.
			restUntil = now.time.Add(min(restFactor*time.Since(now.time), maxRest))
		}
		for _, c := range []*counters{&s.sent, &s.duplicates, &s.delivered, &s.retried, &s.deadLettered, &s.rebalances} {
			c.sample(now.time.Sub(before.time))
		}
		s.history.add(between(before, now, levels))
		before = now
	}
}

func between(before, now totals, levels Levels) Sample {
	rate := func(from, to int64) float64 { return float64(to-from) / now.time.Sub(before.time).Seconds() }
	sample := Sample{
		Time: now.time.Truncate(sampleEvery), LogBytes: levels.LogBytes, DiskRoom: levels.DiskRoom,
		Sent: rate(before.sent, now.sent), SentBytes: rate(before.sentBytes, now.sentBytes),
		Delivered: rate(before.delivered, now.delivered), DeliveredBytes: rate(before.deliveredBytes, now.deliveredBytes),
		CommitP50: quantile(0.5, before.commits, now.commits), CommitP99: quantile(0.99, before.commits, now.commits),
		SyncP99: quantile(0.99, before.syncs, now.syncs),
	}
	for _, lag := range levels.Lags {
		sample.Lag += lag.Messages
	}
	return sample
}

// quantile interpolates within a bucket, over what was observed between two snapshots.
func quantile(q float64, before, now *dto.Histogram) float64 {
	rank := q * float64(now.GetSampleCount()-before.GetSampleCount())
	if rank == 0 {
		return 0
	}
	var floor, below float64
	for i, bucket := range now.GetBucket() {
		upTo := float64(bucket.GetCumulativeCount() - before.GetBucket()[i].GetCumulativeCount())
		if upTo >= rank {
			return floor + (bucket.GetUpperBound()-floor)*(rank-below)/(upTo-below)
		}
		floor, below = bucket.GetUpperBound(), upTo
	}
	return floor
}

func (h *history) add(sample Sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(len(h.samples)+1-keptSamples, 0):], sample)
}

// Samples returns up to an hour of samples, the oldest first.
func (s *Set) Samples() []Sample {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	return slices.Clone(s.history.samples)
}

// UntilFull returns the seconds until sends are refused, if the disk goes on filling
// as it has over the samples. It is infinite where the disk is not filling.
func UntilFull(samples []Sample) float64 {
	if len(samples) == 0 {
		return math.Inf(1)
	}
	first, last := samples[0], samples[len(samples)-1]
	switch watched, used := last.Time.Sub(first.Time), first.DiskRoom-last.DiskRoom; {
	case last.DiskRoom <= 0:
		return 0
	case watched < minTrend || used <= 0:
		return math.Inf(1)
	default:
		return watched.Seconds() * float64(last.DiskRoom) / float64(used)
	}
}
