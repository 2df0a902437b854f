package broker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// deliver ends a hold by putting a copy at the end of the message's queue, in one entry.
func deliver(d *store.Draft, h store.Held, found store.Found) {
	t, queue, m := d.TopicOf(found), found.Message.Queue(), found.Message.Copy()
	if queue >= t.ReadQueues && t.ReadQueues > 0 {
		queue %= t.ReadQueues // Nobody reads the queue that it was sent to any more.
	}
	if m.SysFlag&message.FlagHalf != 0 {
		m.SysFlag = m.SysFlag&^message.FlagHalf | message.FlagCommitted
	}
	d.Append(t, queue, &m)
	d.Release(h)
}

// Recall withdraws a timed message by its unique id and due time. It succeeds only
// if the message will now never be delivered.
func (b *Broker) Recall(topic, uniqueID string, due int64) (*Commit, error) {
	search := KeySearch{Topic: b.store.Topic(topic), Key: []byte(uniqueID), UniqueID: true, From: due - MaxDelay.Milliseconds() - 1, To: math.MaxInt64}
	if search.Topic == nil {
		return nil, fmt.Errorf("%w: %.127q", ErrNoTopic, topic)
	}
	var stateErr error
	search.Accept = func(m message.Stored) bool {
		h, held, err := store.HeldAt(b.store, m.Position())
		stateErr = errors.Join(stateErr, err)
		return held && h.Reason == store.HoldTimer && h.Due == due
	}
	newest, all := Messages{MaxCount: 1}, Messages{MaxCount: maxResends, MaxBytes: math.MaxInt}
	err := b.store.FindByKey(&newest, search)
	if err == nil && newest.Count > 0 {
		// A producer that timed out may have stored the message more than once.
		search.From = message.Stored(newest.Data).StoreTime() - resendWindow.Milliseconds()
		err = b.store.FindByKey(&all, search)
	}
	if err := errors.Join(err, stateErr); err != nil {
		return nil, err
	}
	var positions []int64
	for m := range all.All {
		positions = append(positions, m.Position())
	}
	return b.RecallAt(positions...)
}

// No client repeats a send more often, or for longer.
const (
	maxResends   = 8
	resendWindow = time.Minute
)

// RecallAt is Recall by position.
func (b *Broker) RecallAt(positions ...int64) (*Commit, error) {
	return b.store.Change(func(d *store.Draft) error {
		count, err := b.recallTimers(d, positions)
		if err == nil && count == 0 {
			err = fmt.Errorf("%w: no such message is pending; it has been delivered or recalled already", ErrTooLate)
		}
		return err
	})
}

// release ends those holds at the positions that are accepted, and counts them.
func release(d *store.Draft, positions []int64, accept func(store.Held) bool) (count int, err error) {
	for _, position := range positions {
		h, held, err := store.HeldAt(d, position)
		if err != nil {
			return count, err
		}
		if held && accept(h) {
			d.Release(h)
			count++
		}
	}
	return count, nil
}

// recallTimers withdraws those of the messages at the positions that are pending, and counts them.
func (b *Broker) recallTimers(d *store.Draft, positions []int64) (count int, err error) {
	var failed error
	count, err = release(d, positions, func(h store.Held) bool {
		if h.Reason != store.HoldTimer || failed != nil {
			return false
		}
		found, unreadable := b.store.FindAt(h.Position)
		if t := b.store.TopicByID(h.Topic); unreadable != nil && t != nil && t.Dedup.Property != "" {
			failed = unreadable // Its key would stay taken.
		} else {
			failed = b.withdraw(d, found)
		}
		if failed == nil {
			b.history.Note(d, h.Position, trace.Step{Kind: trace.StepRecalled, Due: trace.TimeOf(h.Due)})
		}
		return failed == nil
	})
	return count, cmp.Or(err, failed)
}

// withdraw sees to it that a held message which is about to be dropped keeps no
// later send out, neither as its retry nor by its business key.
func (b *Broker) withdraw(d *store.Draft, found store.Found) error {
	if found.Message == nil {
		return nil
	}
	sends, err := b.recent.Of(d)
	if err == nil {
		err = freeKey(d, found)
	}
	if err == nil {
		sends.Withdraw(d, found.Message.Position())
	}
	return err
}
