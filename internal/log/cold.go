package log

import (
	"errors"
	"sync"
	"time"
)

const (
	// coldSegments lets a few members catch up at once, each from a place of its own.
	coldSegments = 8
	// coldRetry spares the disk a segment that cannot be read.
	coldRetry = 5 * time.Second
)

// ErrCold says that an entry's segment is being read in the background, or could not be.
var ErrCold = errors.New("the entry's segment is not at hand yet")

// cold is the closed segments that were last read by index. Listing one's frames
// takes a read of the whole file. The writer owns all but the loader's results.
type cold struct {
	segments []*segment

	loader  sync.WaitGroup
	loaded  chan *segment // Set while a load runs; nil comes for a failure.
	wanted  uint64
	nextTry time.Time
}

func (c *cold) find(index uint64) *segment {
	for _, s := range c.segments {
		if s.FirstIndex <= index && index < s.nextIndex() {
			return s
		}
	}
	return nil
}

func (c *cold) keep(s *segment) {
	c.segments = append(c.segments[max(len(c.segments)+1-coldSegments, 0):], s)
}

// forget also disowns a load that is under way.
func (c *cold) forget() { c.segments, c.loaded = nil, nil }

// Warm returns nil if an entry can be read without reading its whole segment first.
// Otherwise it sees to that in the background, as it does for the segment that follows.
func (l *Log) Warm(index uint64) error {
	c := &l.cold
	select {
	case s := <-c.loaded:
		if c.loaded = nil; s != nil {
			c.keep(s)
		} else if c.wanted >= l.FirstIndex() {
			c.nextTry = time.Now().Add(coldRetry)
		}
	default:
	}
	if index >= l.tail.FirstIndex {
		return nil
	}
	if index < l.FirstIndex() {
		return ErrDropped
	}
	s := c.find(index)
	if s == nil {
		l.load(index)
		return ErrCold
	}
	if next := s.nextIndex(); next < l.tail.FirstIndex && c.find(next) == nil {
		l.load(next)
	}
	return nil
}

func (l *Log) load(index uint64) {
	c := &l.cold
	if c.loaded != nil || time.Now().Before(c.nextTry) {
		return
	}
	loaded, last := make(chan *segment, 1), l.tail.Number-1
	c.loaded, c.wanted = loaded, index
	c.loader.Go(func() {
		s, _ := l.searchClosed(index, last) // It reports damage as a suspect.
		loaded <- s
	})
}
