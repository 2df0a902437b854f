package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// PopReceipt names one delivery of one message.
type PopReceipt = pop.Receipt

// ErrReceipt marks a receipt that is malformed, stale or was never given out.
var ErrReceipt = pop.ErrReceipt

// ParseReceipt reads what PopReceipt.String wrote.
func ParseReceipt(handle string) (PopReceipt, error) { return pop.ParseReceipt(handle) }

// Claim is a consumer's word about a delivery.
type Claim struct {
	Group, Topic, ClientID string
	Receipt                PopReceipt
	// Classic marks a Remoting consumer, which changes an invisible time only when it has failed.
	Classic bool
}

// Settled is the outcome of a claim. Even a refusal holds only once Commit has
// succeeded: a deposed leader does not know the receipts of its successor.
type Settled struct {
	Commit *Commit
	Err    error
	// Receipt is the one to use after ChangeInvisible.
	Receipt PopReceipt
}

// Wait returns the outcome once it is certain.
func (s Settled) Wait() error {
	if err := s.Commit.Wait(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return s.Err
}

func claimedTopic(d *store.Draft, group, topic string, r PopReceipt) *store.DraftTopic {
	if r.Retry {
		topic = naming.RetryTopic(group)
	}
	return d.Topic(topic)
}

// settle calls act only with a receipt that is good. With mayRepeat, one that has
// acknowledged its message already succeeds too, as its client may have lost the answer.
func (b *Broker) settle(c Claim, mayRepeat bool, act func(*store.Draft, *feed, pop.Terms) error) (s Settled) {
	if s.Err = errors.Join(naming.CheckGroup(c.Group), naming.CheckTopic(c.Topic)); s.Err != nil {
		return s
	}
	var refusal error
	s.Commit, s.Err = b.changePops(func(d *store.Draft) error {
		f, err := b.knownFeed(d, c.Group, claimedTopic(d, c.Group, c.Topic, c.Receipt))
		if err != nil {
			return err
		}
		if f == nil {
			refusal = fmt.Errorf("%w: group %s has received nothing from topic %s, or one of them has been deleted since", ErrReceipt, c.Group, c.Topic)
			return nil
		}
		var terms pop.Terms
		if terms, refusal = f.Check(d.Now(), c.Receipt); refusal == nil {
			err = f.save(d, act(d, f, terms))
		} else if mayRepeat && f.IsAcked(c.Receipt) {
			refusal = nil
		}
		return err
	})
	s.Err = cmp.Or(s.Err, refusal)
	return s
}

// Ack finishes a message for its group.
func (b *Broker) Ack(c Claim) Settled {
	return b.settle(c, true, func(d *store.Draft, f *feed, _ pop.Terms) error {
		b.recordPop(f, trace.StepAcknowledged, c.ClientID, c.Receipt)
		return f.Ack(d, c.Receipt)
	})
}

// ChangeInvisible has a message delivered again after a time from now, unless it is
// acknowledged with the new receipt first. It ends any renewal.
func (b *Broker) ChangeInvisible(c Claim, invisible time.Duration) Settled {
	if err := checkInvisible(invisible, 0); err != nil {
		return Settled{Err: err}
	}
	var changed PopReceipt
	s := b.settle(c, false, func(d *store.Draft, f *feed, terms pop.Terms) error {
		terms.Until = d.Now() + invisible.Milliseconds()
		// A push consumer needs no more time, so it has failed. Its last failure need not wait.
		if failed := c.Classic || terms.Holder != nil && terms.Holder.Renews; failed {
			if terms.Holder = nil; terms.Attempts > popRetryLimit(b.groupConfig(c.Group), c.Classic) {
				terms.Until = d.Now()
			}
		}
		b.recordPop(f, trace.StepExtended, c.ClientID, c.Receipt)
		changed = f.Move(c.Receipt, terms)
		f.group.offer()
		return nil
	})
	s.Receipt, s.Receipt.Retry = changed, c.Receipt.Retry
	return s
}

// DeadLetter gives a message up. Host is the broker as the consumer knows it.
func (b *Broker) DeadLetter(c Claim, host netip.AddrPort) Settled {
	v, topic := revisit{Entry: pop.Entry{Receipt: c.Receipt}}, c.Topic
	if c.Receipt.Retry {
		topic = naming.RetryTopic(c.Group)
	}
	b.reread(&v, topic, host)
	return b.settle(c, true, func(d *store.Draft, f *feed, terms pop.Terms) error {
		if v.Terms = terms; v.err != nil {
			return v.err
		}
		if v.message == nil {
			return f.drop(d, &v)
		}
		return b.giveUp(d, f, &v)
	})
}

// Unfinished returns the message at an offset, if the group is working on it message by message.
func (b *Broker) Unfinished(group string, name QueueName, offset int64) (message.Stored, error) {
	var v revisit
	var found bool
	_, err := b.store.Change(func(d *store.Draft) error {
		f, err := b.knownFeed(d, group, d.Topic(name.Topic))
		if f != nil {
			v.Entry, found = f.At(name.Queue, offset)
		}
		return err
	})
	if found {
		b.reread(&v, name.Topic, netip.AddrPort{})
	}
	if err = cmp.Or(err, v.err); err == nil && v.message == nil {
		err = fmt.Errorf("%w: group %.127s is not working on offset %d of queue %d", ErrNoMessage, group, offset, name.Queue)
	}
	return v.message, err
}

// skipPopped is Skip for a message that is in a lease. The group's other messages are not touched.
func (b *Broker) skipPopped(group string, name QueueName, offset int64) (commit *Commit, popped bool, err error) {
	v := revisit{Entry: pop.Entry{Receipt: PopReceipt{Queue: name.Queue, Offset: offset}}}
	b.reread(&v, name.Topic, netip.AddrPort{})
	commit, err = b.store.Change(func(d *store.Draft) error {
		f, err := b.knownFeed(d, group, d.Topic(name.Topic))
		if f == nil || v.message == nil {
			return err
		}
		if v.Entry, popped = f.At(name.Queue, offset); popped {
			return f.save(d, b.giveUp(d, f, &v))
		}
		if offset < f.Next(name.Queue) {
			return fmt.Errorf("%w: group %s has finished offset %d, or has an earlier message of its message group to finish first; look again", ErrTooLate, group, offset)
		}
		return nil
	})
	return commit, popped, err
}
