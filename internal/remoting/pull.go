package remoting

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxPullCount = 1024
	maxPullBytes = 256 << 10
	// maxHold stays under the 30 s after which clients give up on a pull.
	maxHold = 25 * time.Second
	// maxRoomWait is for a pull that did not ask to wait, whose client allows 10 s.
	maxRoomWait = 8 * time.Second
	retryPause  = 50 * time.Millisecond

	maxHeldPerConnection = 1 << 16
	maxHeld              = 1 << 18
)

// pull is a request that may outlive its frame.
type pull struct {
	broker.Pull
	request            wire.Header
	maxCount, maxBytes int
	weight             int  // Against the limits on held pulls.
	skipped            bool // Offset has passed messages that the filter left out.
	needsRoom          int  // The size of a reply that slow readers have left no memory for.

	// While it is held, under pulls.mu.
	watch   *broker.Watch
	timeout *time.Timer
	overdue bool
}

// pulls is a session's state for them.
type pulls struct {
	// The last filter that a pull stated: the next one mostly states the same.
	expression filter.Expression
	filter     filter.Filter

	mu     sync.Mutex
	held   map[*pull]struct{}
	weight int
	closed bool
}

var bodies = sync.Pool{New: func() any { return new(broker.Messages) }}

func (s *session) pull(request *wire.Frame) (err error) {
	args := request.Args()
	p := &pull{
		Pull:     broker.Pull{Group: args.Text("consumerGroup"), Topic: args.Text("topic"), Queue: args.Int32("queueId"), Offset: args.Int64("queueOffset")},
		request:  request.Header,
		maxCount: min(max(int(args.Int32("maxMsgNums")), 1), maxPullCount),
		maxBytes: maxPullBytes,
		weight:   1,
	}
	p.request.Remark = ""
	if asked := int(args.OptionalInt32("maxMsgBytes")); asked > 0 {
		p.maxBytes = min(asked, maxPullBytes)
	}
	flags, committed, version := args.Int32("sysFlag"), args.OptionalInt64("commitOffset"), args.OptionalInt64("subVersion")
	hold := time.Duration(min(max(args.OptionalInt64("suspendTimeoutMillis"), 0), maxHold.Milliseconds())) * time.Millisecond
	if err := args.Err(); err != nil {
		return err
	}
	if flags&wire.PullHasSubscription != 0 {
		err = s.useStatedFilter(p, expression(string(request.Field("expressionType")), string(request.Field("subscription"))))
	} else {
		p.Filter, err = s.broker.MemberFilter(s, p.Group, p.Topic, version, expression(string(request.Field("expressionType")), "").Language)
	}
	if errors.Is(err, broker.ErrHeartbeatDue) {
		s.retrySoon(p, "SUBSCRIPTION_NOT_LATEST")
		return nil
	}
	if err != nil {
		return err
	}
	delete(s.lastOffer, broker.QueueName{Topic: p.Topic, Queue: p.Queue})

	if flags&wire.PullCommitsOffset != 0 {
		// The reply does not vouch for this, so it rides on whichever sync comes next.
		// A client whose commit is refused learns so from its timed ones.
		_, _ = s.broker.CommitOffset(p.Group, p.Topic, p.Queue, committed)
	}
	mayHold := flags&wire.PullMayWait != 0 && hold > 0
	seen, answered := s.attempt(p, func(seen broker.Pulled) bool { return mayHold && seen.Next == p.Offset })
	if answered {
		return nil
	}
	if !mayHold {
		hold = maxRoomWait
	}
	return s.hold(p, seen, hold)
}

// useStatedFilter gives p its filter. One that is not shared with the last pull adds to its weight.
func (s *session) useStatedFilter(p *pull, stated filter.Expression) error {
	if last := &s.pulls; stated != last.expression {
		compiled, err := s.broker.StatedFilter(p.Group, p.Topic, stated)
		if err != nil {
			return err
		}
		last.expression, last.filter, p.weight = stated, compiled, stated.Weight()
	}
	p.Filter = s.pulls.filter
	return nil
}

func expression(language, text string) filter.Expression {
	return filter.Expression{Language: cmp.Or(filter.Language(language), filter.Tags), Text: text}
}

// attempt answers a pull, unless it should wait for a message or must wait for room.
func (s *session) attempt(p *pull, wait func(broker.Pulled) bool) (seen broker.Pulled, answered bool) {
	out := bodies.Get().(*broker.Messages)
	defer bodies.Put(out)
	*out = broker.Messages{Data: out.Data[:0], Host: s.host, MaxCount: p.maxCount, MaxBytes: p.maxBytes}

	seen, err := s.broker.Pull(&p.Pull, out)
	if err != nil {
		s.refuse(p.request, err)
		return seen, true
	}
	if p.needsRoom = 0; !s.conn.HasRoom(len(out.Data)) {
		p.needsRoom = len(out.Data)
		return seen, false
	}
	code, status := wire.PullNotFound, "NO_NEW_MESSAGE"
	switch {
	case out.Count > 0:
		code, status = wire.Success, "FOUND"
	case seen.Moved:
		code, status = wire.PullOffsetMoved, "OFFSET_OUT_OF_RANGE"
	case wait(seen):
		return seen, false
	case seen.Next != p.Offset || p.skipped:
		code, status = wire.PullRetryImmediately, "NO_MATCHED_MESSAGE"
	}
	s.conn.Reply(func(dst []byte) []byte { return p.appendReply(dst, code, status, seen, out.Data) })
	return seen, true
}

func (p *pull) appendReply(dst []byte, code wire.Code, status string, seen broker.Pulled, messages []byte) []byte {
	if p.request.IsOneWay() {
		return dst
	}
	e := wire.Begin(dst, p.request.Reply(code, status))
	e.Int("nextBeginOffset", seen.Next)
	e.Int("minOffset", seen.Min)
	e.Int("maxOffset", seen.Max)
	e.Int("suggestWhichBrokerId", 0)
	return e.End(messages)
}

// retrySoon has the client ask again in a moment. An error would stop the queue for 3 s.
func (s *session) retrySoon(p *pull, status string) {
	first, _ := s.broker.MinOffset(p.Topic, p.Queue) // Only shown to the application.
	reply := p.appendReply(nil, wire.PullRetryImmediately, status, broker.Pulled{Next: p.Offset, Min: first, Max: s.broker.MaxOffset(p.Topic, p.Queue)}, nil)
	time.AfterFunc(retryPause, func() { s.conn.Send(func(dst []byte) []byte { return append(dst, reply...) }) })
}

// hold keeps a pull until a message comes or its time is up. It costs no goroutine.
func (s *session) hold(p *pull, seen broker.Pulled, limit time.Duration) error {
	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	if s.pulls.weight >= maxHeldPerConnection || s.heldPulls.Load() >= maxHeld {
		return fmt.Errorf("%w: a connection may have %d pulls waiting, and all together %d", broker.ErrLimit, maxHeldPerConnection, maxHeld)
	}
	if s.pulls.held == nil {
		s.pulls.held = map[*pull]struct{}{}
	}
	s.pulls.held[p] = struct{}{}
	s.pulls.weight += p.weight
	s.heldPulls.Add(int64(p.weight))
	p.timeout = time.AfterFunc(limit, func() {
		s.pulls.mu.Lock()
		defer s.pulls.mu.Unlock()
		if p.overdue = true; p.watch != nil && s.broker.Unwatch(p.watch) {
			s.resumeLater(p)
		}
	})
	s.watch(p, seen)
	return nil
}

// watch needs pulls.mu.
func (s *session) watch(p *pull, seen broker.Pulled) {
	if p.watch = nil; p.needsRoom > 0 {
		time.AfterFunc(retryPause, func() { s.resumeLater(p) })
		return
	}
	if !p.overdue {
		p.watch = s.broker.Watch(seen, func() { s.resumeLater(p) })
	}
	if p.watch == nil {
		s.resumeLater(p)
	}
}

func (s *session) resumeLater(p *pull) { s.conn.Later(func() { s.resume(p) }) }

// resume goes on waiting after messages that the filter leaves out, which spares
// the client a round trip for each.
func (s *session) resume(p *pull) {
	s.pulls.mu.Lock()
	overdue := p.overdue
	s.pulls.mu.Unlock()
	var seen broker.Pulled
	answered := false
	if s.conn.HasRoom(p.needsRoom) {
		seen, answered = s.attempt(p, func(seen broker.Pulled) bool { return !overdue && seen.Next == seen.Max })
	}
	if !answered && overdue {
		s.retrySoon(p, "BROKER_BUSY")
		answered = true
	}

	s.pulls.mu.Lock()
	defer s.pulls.mu.Unlock()
	switch {
	case s.pulls.closed:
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
	delete(s.pulls.held, p)
	s.pulls.weight -= p.weight
	s.heldPulls.Add(-int64(p.weight))
}

func (s *session) dropHeldPulls() (dropped []*pull) {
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
