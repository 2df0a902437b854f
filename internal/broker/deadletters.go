package broker

import (
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	deadLetterLife = 30 * 24 * time.Hour
	// releaseAtOnce bounds the work that one request does in the draft.
	releaseAtOnce = 4096
)

func isDeadLetterTopic(name string) bool { return strings.HasPrefix(name, deadLetterPrefix) }

func planDeadLetter(group string) plan { return plan{topic: deadLetterPrefix + group, queue: anyQueue} }

// appendDeadLetters queues messages and holds them past retention. When the quota
// is full they take the place of the queue's oldest, and are never refused.
func (b *Broker) appendDeadLetters(d *store.Draft, t *store.DraftTopic, messages []message.Message, receipt *Receipt) error {
	var size int64
	for i := range messages {
		size += int64(message.Size(&messages[i], t.Name))
	}
	isShort := func() bool { return d.HeldBytes()+size > b.config.MaxHeld }
	hold := true
	if isShort() {
		b.warnings.Do(func() {
			b.config.Log.Warn("the quota for held messages is full, so dead letters fall back to ordinary retention; read them, or raise --max-held", "topic", t.Name)
		})
		err := releaseOldest(d, t, receipt.Queue, func(store.Held) bool { return isShort() })
		if err == nil && isShort() {
			// A queue's holds may have no gap, even if that takes a little over the quota.
			hold, err = d.HasUnread(t, receipt.Queue)
		}
		if err != nil {
			return err
		}
	}
	for i := range messages {
		var position int64
		if hold {
			// By the store time, which never goes back, so holds end in queue order.
			position = d.Hold(t, receipt.Queue, &messages[i], store.HoldUnread, d.Now()+deadLetterLife.Milliseconds())
		} else {
			position = d.Append(t, receipt.Queue, &messages[i])
		}
		receipt.Positions = append(receipt.Positions, position)
	}
	return nil
}

func releaseOldest(d *store.Draft, t *store.DraftTopic, queue int32, while func(store.Held) bool) error {
	// Mostly one or none is due, and a long scan for each would be wasted.
	for limit := 1; limit <= releaseAtOnce; limit *= 8 {
		holds, err := d.Unread(t, queue, limit)
		for _, h := range holds {
			if !while(h) {
				return nil
			}
			d.Release(h)
		}
		if err != nil || len(holds) < limit {
			return err
		}
	}
	return nil
}

// dealtWith returns to ordinary retention the dead letters that a group has read.
// One that began after them has only skipped them.
func dealtWith(d *store.Draft, group string, t *store.DraftTopic, queue int32, committed int64) error {
	s, _, err := store.Subscriptions.Get(d, subscriptionKey(group, t.Name))
	if err != nil {
		return err
	}
	return releaseOldest(d, t, queue, func(h store.Held) bool {
		stored := h.Due - deadLetterLife.Milliseconds()
		return h.Offset() < committed && (Start(s.Start) == StartFirst || s.Since <= stored)
	})
}

func expireDeadLetter(d *store.Draft, h store.Held, _ store.Found) { d.Release(h) }
