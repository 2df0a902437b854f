package remoting

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/share"
)

const (
	maxHeldPerConnection = 1 << 16
	maxHeld              = 1 << 18
	// Once fewStarved of a connection's pulls wait for memory, more are not read until there is some.
	fewStarved = 4
	// Each of them looks less often, the more there are.
	starvedPause, longestStarvedPause = 50 * time.Millisecond, 2 * time.Second
)

// maxCopying bounds the pulls that copy messages at once. Those bytes are in no reply yet,
// and all the pulls that the collector holds up would otherwise have a copy each.
func maxCopying() int { return max(8, 2*runtime.GOMAXPROCS(0)) }

// pulls are those that a session holds. Each is either waiting, or on its way to resume.
type pulls struct {
	// rechecks counts changes in groups, so that a pull on its way to wait misses none.
	rechecks atomic.Uint64
	// resuming is held while a pull is looked at again, so that it is not answered twice.
	resuming sync.Mutex
	// starved counts those that wait for memory, of which the last needed lacked bytes.
	starved, lacked atomic.Int64

	mu     sync.Mutex
	held   map[*pull]struct{}
	weight int
	closed bool
}

// holding is a pull's state while it is held, under pulls.mu.
type holding struct {
	rechecks uint64 // As of the last look.
	// It waits for its queue or, if parked, only for its group.
	watch   *broker.Watch
	parked  bool
	timeout *time.Timer
	overdue bool
	starved bool
	holder  *share.Holder
}

// hold keeps a pull until a message comes or its time is up. It costs no goroutine.
func (s *session) hold(p *pull, seen broker.Pulled, limit time.Duration) error {
	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	if s.pulls.closed {
		s.replySoon(s.askAgain(p, "BROKER_CHANGING"))
		return nil
	}
	if p.holder = s.holds.Of(s.conn.Account()); s.pulls.weight >= maxHeldPerConnection || !p.holder.Take(int64(p.weight)) {
		s.conn.Refused("held-polls")
		return fmt.Errorf("%w: a connection may have %d pulls waiting, and all together %d, of which an account gets a share; use fewer queues or consumers",
			broker.ErrLimit, maxHeldPerConnection, maxHeld)
	}
	if s.pulls.held == nil {
		s.pulls.held = map[*pull]struct{}{}
	}
	s.pulls.held[p] = struct{}{}
	s.pulls.weight += p.weight
	p.timeout = time.AfterFunc(limit, func() {
		s.pulls.mu.Lock()
		defer s.pulls.mu.Unlock()
		p.overdue = true
		s.wake(p)
	})
	s.watch(p, seen)
	return nil
}

// watch needs pulls.mu.
func (s *session) watch(p *pull, seen broker.Pulled) {
	s.markStarved(p, p.needsRoom > 0)
	switch p.watch = nil; {
	case p.starved:
		s.pulls.lacked.Store(int64(p.needsRoom))
		time.AfterFunc(min(starvedPause*time.Duration(s.pulls.starved.Load()), longestStarvedPause), func() { s.resumeLater(p) })
		return
	case p.overdue, p.rechecks != s.pulls.rechecks.Load():
	case seen.Then == broker.AwaitGroup:
		p.parked = true
		return
	default:
		p.watch = s.broker.Watch(seen, func() { s.resumeLater(p) })
	}
	if p.watch == nil {
		s.resumeLater(p)
	}
}

// markStarved needs pulls.mu.
func (s *session) markStarved(p *pull, starved bool) {
	switch {
	case starved && !p.starved:
		s.pulls.starved.Add(1)
	case p.starved && !starved:
		s.pulls.starved.Add(-1)
	}
	p.starved = starved
}

// joinsStarved spares the copying of messages that there is most likely no memory to send.
func (s *session) joinsStarved(p *pull) bool {
	if s.pulls.starved.Load() >= fewStarved {
		if lacked := int(s.pulls.lacked.Load()); !s.conn.HasRoom(lacked) {
			p.needsRoom = lacked
		}
	}
	return p.needsRoom > 0
}

// wake needs pulls.mu.
func (s *session) wake(p *pull) {
	if p.parked || p.watch != nil && s.broker.Unwatch(p.watch) {
		p.parked = false
		s.resumeLater(p)
	}
}

func (s *session) recheckPulls(group string) {
	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	s.pulls.rechecks.Add(1)
	for p := range s.pulls.held {
		if p.Group == group {
			s.wake(p)
		}
	}
}

func (s *session) resumeLater(p *pull) { s.conn.Later(func() { s.resume(p) }) }

// resume goes on waiting after messages that the filter leaves out, which spares
// the client a round trip for each.
func (s *session) resume(p *pull) {
	s.pulls.resuming.Lock()
	defer s.pulls.resuming.Unlock()
	s.pulls.mu.Lock()
	overdue, closed := p.overdue, s.pulls.closed
	s.pulls.mu.Unlock()
	if closed {
		return
	}
	var seen broker.Pulled
	answered := false
	if s.conn.HasRoom(p.needsRoom) {
		seen, answered = s.attempt(p, func(seen broker.Pulled) bool {
			return !overdue && (seen.Next == seen.Max || seen.Next == p.Offset)
		})
	}
	if !answered && overdue {
		s.replySoon(s.askAgain(p, "BROKER_BUSY"))
		answered = true
	}

	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	switch {
	case answered:
		s.release(p)
	case p.needsRoom > 0:
		s.watch(p, seen)
	default:
		p.skipped, p.Offset = p.skipped || seen.Next != p.Offset, seen.Next
		s.watch(p, seen)
	}
}

func (s *session) release(p *pull) {
	p.timeout.Stop()
	s.markStarved(p, false)
	delete(s.pulls.held, p)
	s.pulls.weight -= p.weight
	p.holder.Return(int64(p.weight))
}

func (s *session) dropHeldPulls() (dropped []*pull) {
	s.pulls.resuming.Lock()
	defer s.pulls.resuming.Unlock()
	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	s.pulls.closed = true
	for p := range s.pulls.held {
		if p.watch != nil {
			s.broker.Unwatch(p.watch)
		}
		s.release(p)
		dropped = append(dropped, p)
	}
	return dropped
}
