package broker

import (
	"fmt"
	"math/rand/v2"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// anyQueue lets the broker choose.
const anyQueue = -1

// plan is what becomes of a send or a copy.
type plan struct {
	topic  string
	queue  int32
	reason store.Reason
	due    int64 // 0 if it is not held back.
	// namesWriter says that the messages are traces with their true writer in them.
	namesWriter bool
}

// changeMessages is a change that adds messages, for which the disk must have room.
func (b *Broker) changeMessages(decide func(*store.Draft) error) (*Commit, error) {
	if b.config.Disk.Full() {
		return nil, ErrDiskFull
	}
	return b.store.Change(decide)
}

// carryOut is the end of the road for every message, whether a producer has sent it or the broker has copied it.
func (b *Broker) carryOut(d *store.Draft, p plan, messages []message.Message, receipt *Receipt) error {
	if p.due != 0 && !b.hasRoomToHold(d, &messages[0], p.topic) {
		return fmt.Errorf("%w (%d bytes); wait until some are delivered, or raise --max-held", ErrQuotaFull, b.config.MaxHeld)
	}
	if !p.namesWriter && naming.IsSharedTraceTopic(p.topic) {
		return fmt.Errorf("%w: topic %s takes only clients' traces, as ordinary sends", ErrForbidden, p.topic)
	}
	t, err := b.sendTarget(d, p.topic, &p.queue)
	if err != nil {
		return err
	}
	*receipt = Receipt{Queue: p.queue, Positions: receipt.Positions[:0]}
	if p.due != 0 {
		if p.reason == store.HoldTimer {
			receipt.Due = p.due
		}
		receipt.Positions = append(receipt.Positions, d.Hold(t, p.queue, &messages[0], p.reason, p.due))
		return nil
	}
	receipt.FirstOffset = t.End(p.queue)
	for i := range messages {
		if naming.IsDeadLetterTopic(t.Name) {
			receipt.Positions = append(receipt.Positions, b.appendDeadLetter(d, t, p.queue, &messages[i]))
		} else {
			receipt.Positions = append(receipt.Positions, d.Append(t, p.queue, &messages[i]))
		}
	}
	return nil
}

// sendTarget settles the queue, and creates the topic if the send is going to succeed.
func (b *Broker) sendTarget(d *store.Draft, name string, queue *int32) (*store.DraftTopic, error) {
	topic := d.Topic(name)
	config, err := b.draftShape(name, topic)
	if err != nil {
		return nil, err
	}
	if !config.Writable || config.WriteQueues == 0 && (*queue < 0 || config.ReadQueues == 0) {
		return nil, fmt.Errorf("%w: topic %s takes no sends; give it the write permission and a write queue", ErrForbidden, name)
	}
	if config.Order.PausedAt(d.Now()) {
		return nil, fmt.Errorf("%w: topic %s %w; send again in a minute", ErrForbidden, name, ErrResizing)
	}
	if *queue < 0 {
		*queue = rand.Int32N(config.WriteQueues)
	}
	// A producer with an old route may still use a queue that is being drained.
	if err := checkQueue(name, *queue, max(config.ReadQueues, config.WriteQueues)); err != nil || topic != nil {
		return topic, err
	}
	if topic, err = b.putTopic(d, config); err == nil {
		b.config.Log.Info("creating a topic for its first message", "topic", name, "queues", config.WriteQueues)
	}
	return topic, err
}

func (b *Broker) hasRoomToHold(d *store.Draft, m *message.Message, topic string) bool {
	return b.config.MaxHeld == 0 || d.HeldBytes()+int64(message.Size(m, topic)) <= b.config.MaxHeld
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

func (b *Broker) appendCopy(d *store.Draft, to plan, m message.Message) error {
	return b.carryOut(d, to, []message.Message{m}, new(Receipt))
}
