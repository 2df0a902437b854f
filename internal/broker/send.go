package broker

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// MaxBodySize bounds a message's body, and a whole batch.
const MaxBodySize = 4 << 20

// anyQueue lets the broker choose.
const anyQueue = -1

// Send asks to store messages one after another in a queue, all or none.
type Send struct {
	From Producer
	// Caller has been allowed the send already, and is only recorded.
	Caller *auth.Caller
	Group  string // The producer's.
	Topic  string
	// Queue is negative for any.
	Queue    int32
	Messages []message.Message
	// MaxRetries is the consumer's limit, if it hands back a message through its retry topic.
	MaxRetries int32
	// OneWay says that nobody waits for the answer, so that nobody retries.
	OneWay bool

	// sender is the number of a connection, which a Send that is used again need not look up.
	numbered Producer
	sender   uint64
	noted    history.LastSender
}

// Receipt says where a send's messages are.
type Receipt struct {
	Queue int32
	// FirstOffset is 0 for a message that is held back.
	FirstOffset int64
	Positions   []int64
	// Due is when a timed message is delivered, and otherwise 0.
	Due int64
	// UniqueID is set if a timed message with this other id stands for the send.
	UniqueID []byte
}

// plan is what becomes of a send.
type plan struct {
	topic  string
	queue  int32
	reason store.Reason
	due    int64 // 0 if it is not held back.
	// namesWriter says that the messages are traces with their true writer in them.
	namesWriter bool
}

// Send stores messages, unless they repeat earlier ones, and fills in receipt. It may
// change them, and keeps nothing of them.
func (b *Broker) Send(s *Send, receipt *Receipt) (*Commit, error) {
	if len(s.Messages) == 0 {
		return nil, fmt.Errorf("%w: the batch is empty", ErrIllegalMessage)
	}
	b.noteSender(s, s.Messages[0].BornHost, "")
	commit, err := b.send(s, receipt)
	if err != nil {
		b.noteRefusal(s, err)
	}
	return commit, err
}

func (b *Broker) send(s *Send, receipt *Receipt) (*Commit, error) {
	if group, isRetry := strings.CutPrefix(s.Topic, naming.RetryPrefix); isRetry {
		return b.sendToRetry(s, group, receipt)
	}
	p := plan{topic: s.Topic, queue: s.Queue, namesWriter: naming.IsSharedTraceTopic(s.Topic)}
	for i := range s.Messages {
		if p.namesWriter {
			b.nameWriter(s.Caller, &s.Messages[i])
		}
		if err := b.planMessage(s, &s.Messages[i], &p); err != nil {
			return nil, err
		}
		if p.due != 0 && len(s.Messages) > 1 {
			return nil, errHeldInBatch
		}
	}
	return b.storeOnce(s, p, receipt)
}

func (b *Broker) planMessage(s *Send, m *message.Message, p *plan) (err error) {
	// A dead letter still has the properties of its first life.
	if err := checkSize(m); err != nil || naming.IsDeadLetterTopic(s.Topic) {
		return err
	}
	var w wishes
	w.read(m.Properties)
	if w.requester != nil {
		b.noteRequest(s.From, m, string(w.requester))
	}
	if p.due, err = b.due(&w); err != nil || !w.half {
		return err
	}
	p.reason = store.HoldTransaction
	p.due, err = b.beginTransaction(s, m, &w)
	return err
}

var errHeldInBatch = fmt.Errorf("%w: a batch cannot hold timed or transactional messages; send them one by one", ErrIllegalMessage)

// CheckBatch checks a batch that is still packed as one message.
func (b *Broker) CheckBatch(m *message.Message) error {
	var w wishes
	w.read(m.Properties)
	if due, err := b.due(&w); due != 0 || w.half || err != nil {
		return errHeldInBatch
	}
	return checkSize(m)
}

func checkSize(m *message.Message) error {
	if len(m.Body) > MaxBodySize {
		return fmt.Errorf("%w: the body has %d bytes and the limit is %d (4 MiB); compress or split it", ErrIllegalMessage, len(m.Body), MaxBodySize)
	}
	if len(m.Properties) > message.MaxPropertiesSize {
		return fmt.Errorf("%w: its properties have %d bytes and the limit is %d; move data to the body", ErrIllegalMessage, len(m.Properties), message.MaxPropertiesSize)
	}
	return nil
}

// changeMessages is a change that adds messages, for which the disk must have room.
func (b *Broker) changeMessages(decide func(*store.Draft) error) (*Commit, error) {
	if b.config.Disk.Full() {
		return nil, ErrDiskFull
	}
	return b.store.Change(decide)
}

// storeFresh stores and counts a producer's messages that repeat nothing.
func (b *Broker) storeFresh(d *store.Draft, p plan, messages []message.Message, receipt *Receipt) error {
	err := b.carryOut(d, p, messages, receipt)
	if err == nil {
		size := 0
		for i := range messages {
			size += len(messages[i].Body)
		}
		b.config.Metrics.Sent(p.topic, len(messages), size)
	}
	return err
}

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

func (b *Broker) hasRoomToHold(d *store.Draft, m *message.Message, topic string) bool {
	return b.config.MaxHeld == 0 || d.HeldBytes()+int64(message.Size(m, topic)) <= b.config.MaxHeld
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

func (b *Broker) draftShape(name string, topic *store.DraftTopic) (TopicConfig, error) {
	if topic == nil {
		return b.shape(name, nil)
	}
	return topic.TopicConfig, nil
}
