package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/pop"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// Claim is a consumer's word about a delivery.
type Claim struct {
	Group, Topic, ClientID string
	Receipt                pop.Receipt
	// Classic marks a Remoting consumer, which changes an invisible time only when it has failed.
	Classic bool
}

// Settled is the outcome of a claim. Even a refusal holds only once Commit has
// succeeded: a deposed leader does not know the receipts of its successor.
type Settled struct {
	Commit *store.Commit
	Err    error
	// Receipt is the one to use after ChangeInvisible.
	Receipt pop.Receipt
}

// Wait returns the outcome once it is certain.
func (s Settled) Wait() error {
	if err := s.Commit.Wait(); err != nil {
		return fmt.Errorf("%w: %w", store.ErrReadOnly, err)
	}
	return s.Err
}

func claimedTopic(d *store.Draft, group, topic string, r pop.Receipt) *store.DraftTopic {
	if r.Retry {
		topic = naming.RetryTopic(group)
	}
	return d.Topic(topic)
}

// settle calls act only with a receipt that is good. With mayRepeat, one that has
// acknowledged its message already succeeds too, as its client may have lost the answer.
func (p *Dispatcher) settle(c Claim, mayRepeat bool, act func(*store.Draft, *feed, pop.Terms) error) (s Settled) {
	if s.Err = errors.Join(naming.CheckGroup(c.Group), naming.CheckTopic(c.Topic)); s.Err != nil {
		return s
	}
	var stale error
	s.Commit, s.Err = p.change(func(d *store.Draft) error {
		f, err := p.knownFeed(d, c.Group, claimedTopic(d, c.Group, c.Topic, c.Receipt))
		if err != nil {
			return err
		}
		if f == nil {
			stale = fmt.Errorf("%w: group %s has received nothing from topic %s, or one of them has been deleted since", pop.ErrReceipt, c.Group, c.Topic)
			return nil
		}
		var terms pop.Terms
		if terms, stale = f.Check(d.Now(), c.Receipt); stale == nil {
			err = f.save(d, act(d, f, terms))
		} else if mayRepeat && f.IsAcked(c.Receipt) {
			stale = nil
		}
		return err
	})
	s.Err = cmp.Or(s.Err, stale)
	return s
}

// Ack finishes a message for its group.
func (p *Dispatcher) Ack(c Claim) Settled {
	return p.settle(c, true, func(d *store.Draft, f *feed, _ pop.Terms) error {
		p.record(f, trace.StepAcknowledged, c.ClientID, c.Receipt)
		return f.Ack(d, c.Receipt)
	})
}

// ChangeInvisible has a message delivered again after a time from now, unless it is
// acknowledged with the new receipt first. It ends any renewal.
func (p *Dispatcher) ChangeInvisible(c Claim, invisible time.Duration) Settled {
	if err := checkInvisible(invisible, 0); err != nil {
		return Settled{Err: err}
	}
	var changed pop.Receipt
	s := p.settle(c, false, func(d *store.Draft, f *feed, terms pop.Terms) error {
		terms.Until = d.Now() + invisible.Milliseconds()
		// A push consumer needs no more time, so it has failed. Its last failure need not wait.
		if failed := c.Classic || terms.Holder != nil && terms.Holder.Renews; failed {
			if terms.Holder = nil; terms.Attempts > retryLimit(p.host.Settings(c.Group), c.Classic) {
				terms.Until = d.Now()
			}
		}
		p.record(f, trace.StepExtended, c.ClientID, c.Receipt)
		changed = f.Move(c.Receipt, terms)
		f.group.offer()
		return nil
	})
	s.Receipt, s.Receipt.Retry = changed, c.Receipt.Retry
	return s
}

// DeadLetter gives a message up. Host is the broker as the consumer knows it.
func (p *Dispatcher) DeadLetter(c Claim, host netip.AddrPort) Settled {
	v, topic := revisit{Entry: pop.Entry{Receipt: c.Receipt}}, c.Topic
	if c.Receipt.Retry {
		topic = naming.RetryTopic(c.Group)
	}
	p.reread(&v, topic, host)
	return p.settle(c, true, func(d *store.Draft, f *feed, terms pop.Terms) error {
		if v.Terms = terms; v.err != nil {
			return v.err
		}
		if v.message == nil {
			return f.drop(d, &v)
		}
		return p.giveUp(d, f, &v)
	})
}

// Skip makes a dead letter of a message, and reports whether it was in a lease. The group's other messages are not touched.
func (p *Dispatcher) Skip(name string, queue group.Queue, offset int64) (commit *store.Commit, popped bool, err error) {
	v := revisit{Entry: pop.Entry{Receipt: pop.Receipt{Queue: queue.Queue, Offset: offset}}}
	p.reread(&v, queue.Topic, netip.AddrPort{})
	commit, err = p.store.Change(func(d *store.Draft) error {
		f, err := p.knownFeed(d, name, d.Topic(queue.Topic))
		if f == nil || v.message == nil {
			return err
		}
		if v.Entry, popped = f.At(queue.Queue, offset); popped {
			return f.save(d, p.giveUp(d, f, &v))
		}
		if offset < f.Next(queue.Queue) {
			return fmt.Errorf("%w: group %s has finished offset %d, or has an earlier message of its message group to finish first; look again", refusal.ErrTooLate, name, offset)
		}
		return nil
	})
	return commit, popped, err
}
