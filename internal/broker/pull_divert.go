package broker

import (
	"errors"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// propertyUnwantedSince is when a message first found no member for it, in Unix milliseconds.
	propertyUnwantedSince = "UNWANTED_SINCE"

	minUnwantedWait, maxUnwantedWait = 10 * time.Second, 10 * time.Minute
)

// locate finds where a group stands in a queue that its members are going to share.
func (b *Broker) locate(p *Pull, end int64) error {
	at, _, err := b.Offset(p.Group, p.Topic, p.Queue.Queue)
	if err != nil {
		return err
	}
	switch at.Source {
	case bookmark.OffsetCommitted:
	case bookmark.OffsetStart:
		at.Offset = min(at.Offset, p.Offset)
	default:
		at.Offset = p.Offset
	}
	b.members.Located(&p.Pull, min(at.Offset, end))
	return nil
}

// deal reads a queue that members with different subscriptions share.
func (b *Broker) deal(p *Pull, verdict group.Verdict, out *Messages, result *Pulled) error {
	from := min(max(verdict.Offset, result.Min), result.Max)
	next, readErr := b.readSelected(p, out, result, from, verdict.Filter(p.Topic))
	cards := make([]group.Card, 0, out.Count)
	for m := range out.All {
		cards = append(cards, group.Card{Offset: m.QueueOffset(), Interest: b.judge(p, verdict, m)})
	}
	reached, stands := b.members.Deal(&p.Pull, verdict, from, next, cards)
	if !stands {
		discard(p, out, result)
		return nil
	}
	var divertErr error
	out.Keep(func(m message.Stored) bool {
		card := cards[0]
		if cards = cards[1:]; card.Divert {
			err := b.divert(p, m, card.Interest)
			b.members.Diverted(&p.Pull, card.Offset, err == nil)
			divertErr = errors.Join(divertErr, err)
		}
		return card.Deliver
	})
	switch result.Next = max(reached, p.Offset); {
	case divertErr != nil:
		result.Then = AskAgain
	case reached < result.Max:
		result.Then = AnswerNow
	}
	return readErr
}

// judge says who wants a message. A retry is withheld only for a topic that the
// group is known to read: applications also send their own messages to retry topics.
func (b *Broker) judge(p *Pull, verdict group.Verdict, m message.Stored) group.Interest {
	interest := verdict.Judge(p.Group, p.Topic, m.Properties())
	if interest == group.Absent {
		origin := string(m.Properties().Get(group.PropertyRetryTopic))
		if _, known, err := bookmark.SubscriptionOf(b.store, p.Group, origin); !known && err == nil {
			return group.Own
		}
	}
	return interest
}

// divert copies a message to the end of its group's retry topic, which costs it no
// attempt. One for which nobody is online gets there after a wait.
func (b *Broker) divert(p *Pull, m message.Stored, interest group.Interest) error {
	copied, to, keep := m.Copy(), planRetryAt(p.Group, atOnce), b.appendCopy
	if interest == group.Absent {
		to, keep = b.planWait(p.Group, &copied), b.copyOnce
	}
	group.LinkToOriginal(&copied, m.StoreHost(), m.Position())
	if !group.IsRetryTopic(p.Group, p.Topic) {
		copied.Properties = copied.Properties.With(group.PropertyRetryTopic, p.Topic).With(group.PropertyDiverted, "true")
	}
	_, err := b.changeMessages(func(d *store.Draft) error { return keep(d, to, copied) })
	if err != nil && !errors.Is(err, ErrUnavailable) {
		b.warnings.Do(func() {
			b.config.Log.Warn("a message cannot be diverted to the member that wants it, and waits", "group", p.Group, "topic", p.Topic, "error", err)
		})
	}
	return err
}

// planWait has a message that no live member wants offered again, ever more seldom.
// When it would have expired from its queue, it becomes a dead letter.
func (b *Broker) planWait(name string, m *message.Message) plan {
	now := b.config.Clock().UnixMilli()
	since, err := strconv.ParseInt(string(m.Properties.Get(propertyUnwantedSince)), 10, 64)
	if err != nil || since <= 0 || since > now {
		since, m.Properties = now, m.Properties.With(propertyUnwantedSince, strconv.FormatInt(now, 10))
	}
	waited := time.Duration(now-since) * time.Millisecond
	if waited >= b.config.Retention {
		return planDeadLetter(name)
	}
	return planRetryAt(name, b.after(min(max(waited/2, minUnwantedWait), maxUnwantedWait)))
}

// withholdRetries takes out the retries from topics that the member does not read.
func (b *Broker) withholdRetries(p *Pull, verdict group.Verdict, out *Messages, result *Pulled) {
	stopped := false
	out.Keep(func(m message.Stored) bool {
		if stopped || b.judge(p, verdict, m) == group.Own {
			return !stopped
		}
		if stopped = b.divert(p, m, group.Absent) != nil; stopped {
			result.Next, result.Then = m.QueueOffset(), AskAgain
		}
		return false
	})
}

// readInOrder stops at the first message that only another member wants, and reports whether there is one.
func (b *Broker) readInOrder(p *Pull, verdict group.Verdict, out *Messages, result *Pulled) (held bool, err error) {
	result.Next, err = b.readSelected(p, out, result, p.Offset, verdict.Filter(p.Topic))
	out.Keep(func(m message.Stored) bool {
		if held {
			return false
		}
		interest := b.judge(p, verdict, m)
		if held = interest == group.Others; held {
			result.Next, result.Then = m.QueueOffset(), AwaitGroup
		}
		return interest == group.Own
	})
	if held {
		b.holdWarnings.Do(func() {
			b.config.Log.Warn("a queue is held, since its next message is only for a member that does not read it; give all members the same filter",
				"group", p.Group, "topic", p.Topic, "queue", p.Queue.Queue, "offset", result.Next)
		})
	}
	return held, err
}
