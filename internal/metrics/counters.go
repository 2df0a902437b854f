package metrics

import (
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxSeries is how many topics, or pairs of group and topic, a metric names.
	MaxSeries = 2000
	// Other labels the sum of all the rest. No topic or group can have this name.
	Other = "(other)"
	// NoGroup labels what Kafka clients fetch outside a group, or for one that cannot be told.
	NoGroup = "(unknown)"
	// idleLife is how long a series lasts without traffic, so that deleted names make room.
	idleLife = time.Hour
	// rateWindow is the time constant of the moving average.
	rateWindow = time.Minute
)

type subject struct{ group, topic string }

type tally struct{ messages, bytes atomic.Int64 }

func (t *tally) add(messages, bytes int) {
	t.messages.Add(int64(messages))
	t.bytes.Add(int64(bytes))
}

type series struct {
	tally
	// The rest changes at each sample, under the lock.
	sampled int64
	rate    float64
	idle    time.Duration
}

// counters is a counter with a bounded number of labels.
type counters struct {
	total, other tally

	mu     sync.RWMutex
	series map[subject]*series
}

func (c *counters) add(of subject, messages, bytes int) {
	c.total.add(messages, bytes)
	c.tallyOf(of).add(messages, bytes)
}

func (c *counters) tallyOf(of subject) *tally {
	c.mu.RLock()
	s, full := c.series[of], len(c.series) >= MaxSeries
	c.mu.RUnlock()
	if s == nil && !full {
		s = c.start(of)
	}
	if s == nil {
		return &c.other
	}
	return &s.tally
}

func (c *counters) start(of subject) *series {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.series == nil {
		c.series = map[subject]*series{}
	}
	if c.series[of] == nil && len(c.series) < MaxSeries {
		// The names may lie in a request's buffer.
		c.series[subject{strings.Clone(of.group), strings.Clone(of.topic)}] = new(series)
	}
	return c.series[of]
}

// sample brings the rates up to date, and forgets idle series.
func (c *counters) sample(elapsed time.Duration) {
	weight := 1 - math.Exp(-elapsed.Seconds()/rateWindow.Seconds())
	c.mu.Lock()
	defer c.mu.Unlock()
	for of, s := range c.series {
		count := s.messages.Load()
		s.rate += weight * (float64(count-s.sampled)/elapsed.Seconds() - s.rate)
		if s.idle += elapsed; count != s.sampled {
			s.sampled, s.idle = count, 0
		}
		if s.idle >= idleLife {
			delete(c.series, of)
		}
	}
}

func (c *counters) rate(of subject) float64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if s := c.series[of]; s != nil {
		return s.rate
	}
	return 0
}

type count struct {
	subject
	messages, bytes int64
}

func (c *counters) counts() (all []count) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for of, s := range c.series {
		all = append(all, count{of, s.messages.Load(), s.bytes.Load()})
	}
	if rest := c.other.messages.Load(); rest > 0 {
		all = append(all, count{subject{Other, Other}, rest, c.other.bytes.Load()})
	}
	return all
}
