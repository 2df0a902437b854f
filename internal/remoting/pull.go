package remoting

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/catchup"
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
	retryPause  = 25 * time.Millisecond
)

// pull is a request that may outlive its frame.
type pull struct {
	broker.Pull
	request            wire.Header
	maxCount, maxBytes int
	weight             int  // Against the limits on held pulls.
	skipped            bool // Offset has passed messages that the filter left out.
	needsRoom          int  // The size of a reply that slow readers have left no memory for.
	holding
}

// statedFilter is the last filter that a pull stated. The next one mostly states the same.
type statedFilter struct {
	group, topic string
	expression   filter.Expression
	selection    broker.Selection
}

var bodies = sync.Pool{New: func() any { return new(broker.Messages) }}

func (s *session) pull(request *wire.Frame) (err error) {
	args := request.Args()
	p := &pull{request: request.Header, maxCount: min(max(int(args.Int32("maxMsgNums")), 1), maxPullCount), maxBytes: maxPullBytes, weight: 1}
	p.Client, p.Group, p.Queue, p.Offset = s, args.Text("consumerGroup"), queueName(&args), args.Int64("queueOffset")
	p.request.Remark = ""
	if asked := int(args.OptionalInt32("maxMsgBytes")); asked > 0 {
		p.maxBytes = min(asked, maxPullBytes)
	}
	flags, committed, version := args.Int32("sysFlag"), args.OptionalInt64("commitOffset"), args.OptionalInt64("subVersion")
	hold := time.Duration(min(max(args.OptionalInt64("suspendTimeoutMillis"), 0), maxHold.Milliseconds())) * time.Millisecond
	if err := args.Err(); err != nil {
		return err
	}
	if request.Flags&wire.FlagRepeated != 0 {
		flags &^= wire.PullMayWait | wire.PullCommitsOffset
	}
	if flags&wire.PullHasSubscription != 0 {
		err = s.useStatedFilter(p, expression(string(request.Field("expressionType")), string(request.Field("subscription"))))
	} else {
		p.Selection, err = s.broker.MemberFilter(s, p.Group, p.Topic, version, expression(string(request.Field("expressionType")), "").Language)
	}
	if errors.Is(err, broker.ErrHeartbeatDue) {
		s.askForVersions(p.Group)
		s.replySoon(s.askAgain(p, "SUBSCRIPTION_NOT_LATEST"))
		return nil
	}
	if err != nil {
		return err
	}
	s.offers.take(p.Queue)

	if flags&wire.PullCommitsOffset != 0 {
		// The reply does not vouch for this, so it rides on whichever sync comes next.
		// A client whose commit is refused learns so from its timed ones.
		_, _ = s.broker.CommitOffset(broker.OffsetCommit{Client: s, Group: p.Group, Queue: p.Queue, Offset: committed, OnPull: true})
		p.Committed = committed
	}
	mayHold := flags&wire.PullMayWait != 0 && hold > 0
	began := time.Now()
	seen, answered := s.attempt(p, func(seen broker.Pulled) bool { return mayHold && seen.Next == p.Offset })
	if answered {
		s.giveWay(catchup.Read{Took: time.Since(began), Passed: seen.Next - p.Offset, Left: seen.Max - seen.Next})
		return nil
	}
	if !mayHold {
		hold = maxRoomWait
	}
	return s.hold(p, seen, hold)
}

// giveWay spares a connection that has sent, since its own sends would wait behind the pause.
func (s *session) giveWay(read catchup.Read) {
	if !s.hasSent {
		s.conn.Pause(s.broker.Laggards.Pause(&s.reader, read))
	}
}

// useStatedFilter gives p its filter. One that is not shared with the last pull adds to its weight.
func (s *session) useStatedFilter(p *pull, stated filter.Expression) error {
	if stated.Language == filter.Tags && stated.Text == "*" {
		return nil
	}
	if last := &s.stated; stated != last.expression || p.Group != last.group || p.Topic != last.topic {
		compiled, err := s.broker.StatedFilter(p.Group, p.Topic, stated)
		if err != nil {
			return err
		}
		*last, p.weight = statedFilter{p.Group, p.Topic, stated, compiled}, stated.Weight()
	}
	p.Selection = s.stated.selection
	return nil
}

func expression(language, text string) filter.Expression {
	return filter.Expression{Language: cmp.Or(filter.Language(language), filter.Tags), Text: text}
}

// attempt answers a pull, unless it should wait for a message or must wait for room.
func (s *session) attempt(p *pull, wait func(broker.Pulled) bool) (seen broker.Pulled, answered bool) {
	if p.needsRoom == 0 && s.joinsStarved(p) {
		return seen, false
	}
	s.copying <- struct{}{}
	defer func() { <-s.copying }()
	out := bodies.Get().(*broker.Messages)
	defer bodies.Put(out)
	*out = broker.Messages{Data: out.Data[:0], Host: s.host, Stamp: s.broker.Stamp(), MaxCount: p.maxCount, MaxBytes: p.maxBytes}

	p.rechecks = s.pulls.rechecks.Load()
	err := s.stillAllows(p)
	if err == nil {
		seen, err = s.broker.Pull(&p.Pull, out)
	}
	if err != nil {
		s.refuse(p.request, err)
		return seen, true
	}
	if p.needsRoom = 0; !s.conn.HasRoom(len(out.Data)) {
		p.needsRoom = len(out.Data)
		return seen, false
	}
	s.broker.Answered(&p.Pull, &seen, out)
	code, status := wire.PullNotFound, "NO_NEW_MESSAGE"
	switch {
	case out.Count > 0:
		code, status = wire.Success, "FOUND"
	case seen.Moved:
		s.answerMoved(p, seen)
		return seen, true
	case (seen.Then == broker.AwaitMessage || seen.Then == broker.AwaitGroup) && wait(seen):
		return seen, false
	case seen.Next != p.Offset || p.skipped || seen.Then == broker.AskAgain:
		code, status = wire.PullRetryImmediately, "NO_MATCHED_MESSAGE"
	}
	if out.Count == 0 && seen.Then == broker.AskAgain {
		s.replySoon(p.appendReply(nil, code, status, seen, nil))
	} else {
		s.conn.ReplyWith(len(out.Data), func(dst []byte) []byte { return p.appendReply(dst, code, status, seen, out.Data) })
	}
	return seen, true
}

// answerMoved first makes sure of the lead. Clients commit the offset that they are
// moved to, so a stale answer would rewind the group.
func (s *session) answerMoved(p *pull, seen broker.Pulled) {
	commit, err := s.broker.Confirm()
	if err != nil {
		s.replySoon(s.askAgain(p, "BROKER_CHANGING"))
		return
	}
	commit.Then(func(unknown error) {
		if unknown != nil {
			seen.Next = p.Offset
			s.replySoon(p.appendReply(nil, wire.PullRetryImmediately, "BROKER_CHANGING", seen, nil))
			return
		}
		s.conn.Send(func(dst []byte) []byte {
			return p.appendReply(dst, wire.PullOffsetMoved, "OFFSET_OUT_OF_RANGE", seen, nil)
		})
	})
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

// askAgain returns the reply that has a client repeat its pull. An error would stop the queue for 3 s.
func (s *session) askAgain(p *pull, status string) []byte {
	first, _ := s.broker.MinOffset(p.Topic, p.Queue.Queue) // Only shown to the application.
	return p.appendReply(nil, wire.PullRetryImmediately, status, broker.Pulled{Next: p.Offset, Min: first, Max: s.broker.MaxOffset(p.Topic, p.Queue.Queue)}, nil)
}

// replySoon keeps a client that asks again at once from spinning.
func (s *session) replySoon(reply []byte) {
	time.AfterFunc(retryPause, func() { s.sendEncoded(reply) })
}

func (s *session) sendEncoded(reply []byte) {
	s.conn.Send(func(dst []byte) []byte { return append(dst, reply...) })
}
