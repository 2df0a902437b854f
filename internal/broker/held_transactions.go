package broker

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

const (
	firstCheck = 6 * time.Second
	checkEvery = 30 * time.Second
	maxChecks  = 15
	// idleCheckEvery is the slowest that rounds get while no producer is online.
	idleCheckEvery = 10 * time.Minute
)

// beginTransaction makes m a half message, and returns the time of its first check.
func (b *Broker) beginTransaction(s *Send, m *message.Message, w *wishes) (due int64, err error) {
	m.SysFlag |= message.FlagHalf
	// The client picks the checker by this property.
	m.Properties = m.Properties.WithDefault(message.PropertyProducerGroup, s.Group)
	group := string(m.Properties.Get(message.PropertyProducerGroup))
	if group == "" || len(group) > naming.MaxClientIDSize {
		return 0, fmt.Errorf("%w: a transactional message needs a producer group of 1 to %d bytes", ErrIllegalMessage, naming.MaxClientIDSize)
	}
	b.NoteProducer(s.From, group, s.Topic)

	wait := firstCheck
	if w.immunity != nil {
		seconds, err := wholeNumber("CHECK_IMMUNITY_TIME_IN_SECONDS", w.immunity)
		if err != nil {
			return 0, err
		}
		if seconds > int64(MaxDelay/time.Second) {
			return 0, fmt.Errorf("%w: its immunity time of %d seconds is more than 40 days, which is the limit", ErrIllegalMessage, seconds)
		}
		if seconds >= 0 {
			wait = time.Duration(seconds) * time.Second
		}
	}
	return b.after(wait), nil
}

// Outcome is what a producer or an operator says of a transaction.
type Outcome int

// The outcomes.
const (
	Undecided Outcome = iota
	Committed
	RolledBack
)

// AnyGroup settles a transaction for an operator, whoever sent it.
const AnyGroup = ""

// Settle ends the transaction of the half message at a position. The first
// outcome wins; later ones get ErrTooLate and change nothing.
func (b *Broker) Settle(position int64, group string, outcome Outcome) (*Commit, error) {
	if group == AnyGroup {
		return b.settle(position, AnyGroup, outcome, "an operator")
	}
	return b.settle(position, group, outcome, "")
}

// settle names in the message's journey who has decided, unless that was its producer.
func (b *Broker) settle(position int64, group string, outcome Outcome, by string) (*Commit, error) {
	found, err := b.store.FindAt(position)
	if err != nil {
		return nil, err
	}
	half := found.Message
	if half == nil || half.QueueOffset() != message.NotQueued || half.SysFlag()&message.FlagHalf == 0 {
		return nil, fmt.Errorf("%w: no open transaction is at position %d", ErrNoMessage, position)
	}
	if owner := half.Properties().Get(message.PropertyProducerGroup); group != AnyGroup && group != string(owner) {
		return nil, fmt.Errorf("%w: the transaction at position %d is not of producer group %.127q", ErrNoMessage, position, group)
	}
	if outcome == Undecided {
		return nil, nil
	}
	// A delay counts from the commit. Its value was accepted at the send, and can
	// only be too far ahead now if the clock has gone back.
	var w wishes
	w.read(half.Properties())
	due, err := b.due(&w)
	if err != nil && outcome == Committed {
		return nil, err
	}

	return b.store.Change(func(d *store.Draft) error {
		h, held, err := store.HeldAt(d, position)
		switch {
		case err != nil:
			return err
		case !held || h.Reason == store.HoldTimer:
			return fmt.Errorf("%w: the transaction at position %d is settled already", ErrTooLate, position)
		case outcome == Committed && d.TopicOf(found) != nil:
			return b.commitHalf(d, h, found, due, by)
		}
		if err = b.withdraw(d, found); err == nil {
			d.Release(h)
			b.history.Note(d, position, trace.Step{Kind: trace.StepRolledBack, Who: by})
		}
		return err
	})
}

// Conclude is Settle for a producer that waits for the answer, and knows the message
// by its topic and id. Repeating the outcome that has won succeeds.
func (b *Broker) Conclude(topic, uniqueID string, position int64, outcome Outcome) error {
	half, err := b.existingAt(position)
	if err != nil {
		return err
	}
	if half == nil || string(half.Topic()) != topic || string(half.Properties().Get(message.PropertyUniqueID)) != uniqueID {
		return fmt.Errorf("%w: topic %.127q has no transaction with this id and message id", ErrNoMessage, topic)
	}
	commit, err := b.settle(position, AnyGroup, outcome, "")
	if !errors.Is(err, ErrTooLate) {
		return errors.Join(err, commit.Wait())
	}
	// The outcome that has won may not be applied yet.
	if err := b.AwaitCurrent(); err != nil {
		return err
	}
	copies := Messages{MaxCount: 1, MaxBytes: math.MaxInt}
	err = b.FindByKey(&copies, topic, KeySearch{
		Key: []byte(uniqueID), UniqueID: true, From: half.StoreTime(), To: math.MaxInt64,
		// A commit leaves a copy in the queue, or the message itself on a timer.
		Accept: func(m message.Stored) bool { return m.Message().Parent == position || m.Position() == position },
	})
	switch committed := copies.Count > 0; {
	case err != nil:
		return err
	case committed && outcome == RolledBack:
		return fmt.Errorf("%w: the transaction has been committed", ErrTooLate)
	case !committed && outcome == Committed:
		return fmt.Errorf("%w: the transaction has been rolled back, or dropped as a repeat of its business key", ErrTooLate)
	}
	return nil
}

func (b *Broker) commitHalf(d *store.Draft, h store.Held, found store.Found, due int64, by string) error {
	switch isRepeat, err := b.claimAtCommit(d, h, found); {
	case err != nil:
		return err
	case isRepeat:
		d.Release(h)
	case due != 0 || b.config.Disk.Full():
		// The outcome is kept even when there is no room for the copy yet.
		timer := h
		timer.Reason, timer.Due = store.HoldTimer, max(due, b.Now())
		d.Rehold(h, timer)
		b.history.Note(d, h.Position, trace.Step{Kind: trace.StepCommitted, Who: by, Due: trace.TimeOf(timer.Due)})
	default:
		// The copy itself tells of a producer's commit.
		if by != "" {
			b.history.Note(d, h.Position, trace.Step{Kind: trace.StepCommitted, Who: by})
		}
		deliver(d, h, found)
	}
	return nil
}

// check asks a producer about an open transaction. It does so inside the draft, so
// no question follows an outcome.
func (b *Broker) check(d *store.Draft, h store.Held, found store.Found) {
	next, m := h, found.Message.Message()
	topic, group := string(found.Message.Topic()), string(m.Properties.Get(message.PropertyProducerGroup))
	if h.Checks >= maxChecks {
		b.config.Log.Warn("a transaction is unresolved; settle it with apogee transaction commit or rollback",
			"position", h.Position, "topic", topic, "group", group, "id", string(m.Properties.Get(message.PropertyUniqueID)))
		next.Reason = store.HoldUnresolved
		d.Rehold(h, next)
		b.history.Note(d, h.Position, trace.Step{Kind: trace.StepUnresolved})
		return
	}

	producers := b.producers.ToAsk(group, topic, m.BornHost)
	if len(producers) > 0 {
		m.Properties = m.Properties.WithDefault("TRANSACTION_CHECK_TIMES", strconv.Itoa(int(h.Checks)+1))
		half := message.Append(nil, &m, &message.Stamp{Topic: topic, Queue: found.Message.Queue(), Position: h.Position, StoreTime: found.Message.StoreTime()})
		for i := range producers {
			if asked := producers[(int(h.Checks)+i)%len(producers)]; asked.CheckTransaction(half) {
				next.Checks++
				b.history.Note(d, h.Position, trace.Step{Kind: trace.StepChecked, Who: asked.Address().String(), Count: int(next.Checks)})
				break
			}
		}
	}
	wait := checkEvery
	if next.Checks == h.Checks {
		// Each round is logged, and an application may be gone for good.
		age := time.Duration(d.Now()-found.Message.StoreTime()) * time.Millisecond
		wait = min(max(age/60, checkEvery), idleCheckEvery)
	}
	next.Due = b.after(wait)
	d.Rehold(h, next)
}
