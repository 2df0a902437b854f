package broker

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

// MaxBodySize bounds a message's body, and a whole batch.
const MaxBodySize = 4 << 20

// Receipt says where a send's messages are.
type Receipt struct {
	Queue       int32
	FirstOffset int64
	Positions   []int64
}

// Send stores messages one after another in a queue, all or none, and fills in
// receipt. A negative queue means any. It keeps nothing of messages.
func (b *Broker) Send(topic string, queue int32, messages []message.Message, receipt *Receipt) (*Commit, error) {
	if err := checkMessages(messages); err != nil {
		return nil, err
	}
	if b.config.Disk.Full() {
		return nil, ErrDiskFull
	}
	return b.store.Change(func(d *store.Draft) error {
		t, err := b.sendTarget(d, topic, &queue)
		if err != nil {
			return err
		}
		*receipt = Receipt{Queue: queue, FirstOffset: t.End(queue), Positions: receipt.Positions[:0]}
		for i := range messages {
			receipt.Positions = append(receipt.Positions, d.Append(t, queue, &messages[i]))
		}
		return nil
	})
}

// sendTarget settles the queue, and creates the topic if the send is going to succeed.
func (b *Broker) sendTarget(d *store.Draft, name string, queue *int32) (*store.DraftTopic, error) {
	topic := d.Topic(name)
	config, err := b.draftShape(name, topic)
	if err != nil {
		return nil, err
	}
	if !config.Writable || config.WriteQueues == 0 {
		return nil, fmt.Errorf("%w: topic %s takes no sends; give it the write permission and a write queue", ErrForbidden, name)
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

func checkMessages(messages []message.Message) error {
	if len(messages) == 0 {
		return fmt.Errorf("%w: the batch is empty", ErrIllegalMessage)
	}
	for i := range messages {
		if err := CheckEnvelope(&messages[i]); err != nil {
			return err
		}
	}
	return nil
}

// CheckEnvelope applies the rules for a message, which also hold for a batch as a whole.
func CheckEnvelope(m *message.Message) error {
	if len(m.Body) > MaxBodySize {
		return fmt.Errorf("%w: the body has %d bytes and the limit is %d (4 MiB); compress or split it", ErrIllegalMessage, len(m.Body), MaxBodySize)
	}
	if len(m.Properties) > message.MaxPropertiesSize {
		return fmt.Errorf("%w: its properties have %d bytes and the limit is %d; move data to the body", ErrIllegalMessage, len(m.Properties), message.MaxPropertiesSize)
	}
	return checkImmediate(m)
}

// checkImmediate refuses a message that asks to be held back, which must never be
// delivered early.
func checkImmediate(m *message.Message) error {
	transactional := m.SysFlag&message.FlagTransaction != 0
	for name, value := range m.Properties.All {
		switch string(name) {
		case "TRAN_MSG":
			isHalf, _ := strconv.ParseBool(string(value))
			transactional = transactional || isHalf
		case "DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "__STARTDELIVERTIME":
			if n, err := strconv.ParseInt(string(value), 10, 64); n > 0 || err != nil {
				return fmt.Errorf("%w: this release does not hold timed messages; send it without %s when it is due", ErrIllegalMessage, name)
			}
		}
	}
	if transactional {
		return fmt.Errorf("%w: this release does not support transactional messages", ErrForbidden)
	}
	return nil
}
