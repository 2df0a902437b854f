package broker

import (
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// Pull asks for a queue's messages from an offset on.
type Pull struct {
	group.Pull
	Selection
}

// Selection is a filter with the expression that it was made from.
type Selection struct {
	Filter     filter.Filter
	Expression filter.Expression
}

func compile(e filter.Expression) (Selection, error) {
	f, err := filter.Compile(e)
	return Selection{f, e}, err
}

// Then says what to do with a pull that has found nothing.
type Then int

// What to do then.
const (
	// AwaitMessage lets it wait for the queue to change.
	AwaitMessage Then = iota
	// AwaitGroup lets it wait until its client is told to recheck.
	AwaitGroup
	// AskAgain answers it in a moment.
	AskAgain
	// AnswerNow tells the client of Next at once.
	AnswerNow
)

// Pulled is how a pull went, besides its messages.
type Pulled struct {
	// Next is the offset to ask for next. It passes messages that the filter left out.
	Next     int64
	Min, Max int64
	// Moved says that the client must drop what it has, and go on at Next.
	Moved bool
	Then  Then

	seen   store.Queue
	served served
}

// Pull adds messages to out. A topic that does not exist yet reads as empty.
// Answered must follow if the client is told.
func (b *Broker) Pull(p *Pull, out *Messages) (Pulled, error) {
	if err := naming.CheckGroup(p.Group); err != nil {
		return Pulled{}, err
	}
	config := b.groupConfig(p.Group)
	if !config.MayConsume {
		return Pulled{}, switchedOff(p.Group)
	}
	if config.Paused && p.Client != nil {
		// Looking again afterwards, it cannot miss the resume.
		b.members.Follow(p.Client, p.Group)
		config = b.groupConfig(p.Group)
	}
	return store.WithQueue(b.store, p.Topic, p.Queue.Queue, func(q store.Queue) (Pulled, error) {
		if err := b.checkReadable(p.Topic, p.Queue.Queue, q.Topic); err != nil {
			return Pulled{}, err
		}
		if p.TopicID = 0; q.Topic != nil {
			p.TopicID = q.Topic.ID
		}
		result := Pulled{Next: p.Offset, Min: q.Min, Max: q.Max, seen: q}
		err := b.serve(p, config.Paused, out, &result)
		if out.Count > 0 {
			err = nil // The next pull starts at the trouble, and reports it.
		}
		return result, err
	})
}

func (b *Broker) serve(p *Pull, paused bool, out *Messages, result *Pulled) error {
	now := time.Now()
	verdict := b.members.Admit(now, &p.Pull)
	if verdict.Action == group.Locate {
		if err := b.locate(p, result.Max); err != nil {
			return err
		}
		verdict = b.members.Admit(now, &p.Pull)
	}
	switch verdict.Action {
	case group.Refuse:
		return fmt.Errorf("%w: a connection reads %d queues at most; use more clients", ErrLimit, group.MaxReaders)
	case group.Wait:
		result.Then = AwaitGroup
	case group.Bounce, group.Locate:
		result.Then = AskAgain
	case group.Skip:
		result.Next, result.Then = verdict.Offset, AnswerNow
	case group.Move:
		result.Next, result.Moved = verdict.Offset, true
	default:
		if p.Offset > result.Max && b.store.StandingIn() {
			return nil // The offset may be good, and this copy behind.
		}
		if result.keepWithin(); paused && !result.Moved {
			result.Then = AwaitGroup
		} else if !result.Moved {
			return b.read(now, p, verdict, out, result)
		}
	}
	return nil
}

// keepWithin moves an offset that lies outside the queue.
func (r *Pulled) keepWithin() {
	asked := r.Next
	if r.Next = min(max(asked, r.Min), r.Max); asked > r.Max && r.seen.Topic != nil && r.seen.Topic.Reborn {
		r.Next = r.Min // The offset is from the name's earlier life, so all here is new to it.
	}
	r.Moved = r.Next != asked
}

func (b *Broker) read(now time.Time, p *Pull, verdict group.Verdict, out *Messages, result *Pulled) (err error) {
	held := false
	switch verdict.Action {
	case group.Deal:
		return b.deal(p, verdict, out, result)
	case group.FeedInOrder:
		held, err = b.readInOrder(p, verdict, out, result)
	default:
		mayWithhold := verdict.IsForMember() && group.IsRetryTopic(p.Group, p.Topic)
		if mayWithhold || len(p.Expression.Text) > history.MaxFilter {
			result.Next, err = b.readSelected(p, out, result, p.Offset, p.Filter)
		} else {
			result.served = servedByFilter
			result.Next, err = b.store.Read(out, result.seen, p.Offset, p.Filter)
		}
		if out.Count > 0 && mayWithhold {
			b.withholdRetries(p, verdict, out, result)
		}
	}
	if !b.members.Fed(now, &p.Pull, verdict, group.Reading{Next: result.Next, Found: out.Count > 0, Held: held}) {
		discard(p, out, result)
	}
	return err
}

// discard takes back what was read for a pull.
func discard(p *Pull, out *Messages, result *Pulled) {
	out.Keep(func(message.Stored) bool { return false })
	result.Next, result.Then = p.Offset, AskAgain
}

func (b *Broker) checkReadable(name string, queue int32, topic *store.Topic) error {
	config, err := b.shape(name, topic)
	if err != nil {
		return err
	}
	if !config.Readable {
		return unreadable(name)
	}
	return checkQueue(name, queue, config.ReadQueues)
}

// Watch calls wake once, when the queue is no longer as the pull saw it. It
// returns nil, and never calls, if that is so already. wake must not block.
func (b *Broker) Watch(after Pulled, wake func()) *Watch { return b.store.Watch(after.seen, wake) }

// Unwatch ends a wait, and reports whether that came before its wake.
func (b *Broker) Unwatch(w *Watch) bool { return b.store.Unwatch(w) }

// StatedFilter returns the filter for a pull that states one. The Go client calls
// every expression a list of tags there, and tells the truth only in its heartbeat.
func (b *Broker) StatedFilter(group, topic string, stated filter.Expression) (Selection, error) {
	s, _, err := bookmark.SubscriptionOf(b.store, group, topic)
	if err != nil {
		return Selection{}, err
	}
	if s.Expression != "" && s.Expression == stated.Text {
		stated.Language = filter.Language(s.Language)
	}
	return compile(stated)
}

// MemberFilter returns the filter for a pull that states none, only the version of
// its subscription and perhaps its language.
func (b *Broker) MemberFilter(client Client, group, topic string, version int64, language filter.Language) (Selection, error) {
	if s, broadcast, found := b.members.Subscription(client, group, topic); found && s.Version >= version {
		if broadcast && !b.groupConfig(group).MayBroadcast {
			return Selection{}, fmt.Errorf("%w: group %s may not broadcast; set its consumeBroadcastEnable", ErrForbidden, group)
		}
		return Selection{s.Filter, s.Expression}, s.Invalid
	}
	// The pull has outrun its heartbeat, which after a restart is up to 30 s away.
	s, known, err := bookmark.SubscriptionOf(b.store, group, topic)
	switch stored := filter.Language(s.Language); {
	case err != nil:
		return Selection{}, err
	case !known:
		return Selection{}, fmt.Errorf("%w: no heartbeat says what group %.127q wants of topic %.127q", ErrNoSubscription, group, topic)
	case stored == filter.Tags && language == filter.Tags:
		return Selection{}, nil // Clients check tags again themselves, so sending everything is safe.
	case stored != filter.Tags && s.Version >= version:
		return compile(filter.Expression{Language: stored, Text: s.Expression})
	}
	return Selection{}, ErrHeartbeatDue
}
