package broker

import (
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	deadLetterLife = 30 * 24 * time.Hour
	// releaseAtOnce bounds the work that one request does in the draft.
	releaseAtOnce = 4096
)

func planDeadLetter(group string) plan {
	return plan{topic: naming.DeadLetterTopic(group), queue: anyQueue}
}

// appendDeadLetter queues a message and, if the quota allows, holds it past
// retention. Refusing it would only stop its consumer.
func (b *Broker) appendDeadLetter(d *store.Draft, t *store.DraftTopic, queue int32, m *message.Message) (position int64) {
	if b.hasRoomToHold(d, m, t.Name) {
		return d.Hold(t, queue, m, store.HoldUnread, d.Now()+deadLetterLife.Milliseconds())
	}
	b.warnings.Do(func() {
		b.config.Log.Warn("the quota for held messages is full, so new dead letters get only ordinary retention; read them, or raise --max-held", "topic", t.Name)
	})
	return d.Append(t, queue, m)
}

// dealtWith returns to ordinary retention the dead letters that a group has read.
// One that began after them has only skipped them.
func dealtWith(d *store.Draft, group string, t *store.DraftTopic, queue int32, committed int64) error {
	s, _, err := store.Subscriptions.Get(d, subscriptionKey(group, t.Name))
	if err != nil {
		return err
	}
	released := 0
	return d.Unread(t, queue, committed, func(h store.Held) bool {
		if stored := h.Due - deadLetterLife.Milliseconds(); Start(s.Start) != StartFirst && stored < s.Since {
			return false
		}
		d.Release(h)
		released++
		return released < releaseAtOnce
	})
}

func expireDeadLetter(d *store.Draft, h store.Held, _ store.Found) { d.Release(h) }
