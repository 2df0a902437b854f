package broker

import (
	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

func planDeadLetter(group string) plan {
	return plan{topic: naming.DeadLetterTopic(group), queue: anyQueue}
}

// appendDeadLetter queues a message and, if the quota allows, holds it past
// retention. Refusing it would only stop its consumer.
func (b *Broker) appendDeadLetter(d *store.Draft, t *store.DraftTopic, queue int32, m *message.Message) (position int64) {
	if b.hasRoomToHold(d, m, t.Name) {
		return d.Hold(t, queue, m, store.HoldUnread, d.Now()+bookmark.DeadLetterLife.Milliseconds())
	}
	b.warnings.Do(func() {
		b.config.Log.Warn("the quota for held messages is full, so new dead letters get only ordinary retention; read them, or raise --max-held", "topic", t.Name)
	})
	return d.Append(t, queue, m)
}

func expireDeadLetter(d *store.Draft, h store.Held, _ store.Found) { d.Release(h) }
