package broker

import (
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/history"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

// MaxBodySize bounds a message's body, and a whole batch.
const MaxBodySize = 4 << 20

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

// Send stores messages, unless they repeat earlier ones, and fills in receipt. It may
// change them, and keeps nothing of them.
func (b *Broker) Send(s *Send, receipt *Receipt) (*Commit, error) {
	if len(s.Messages) == 0 {
		return nil, fmt.Errorf("%w: the batch is empty", ErrIllegalMessage)
	}
	b.noteSender(s)
	commit, err := b.send(s, receipt)
	if err != nil {
		b.noteRefusal(s.Topic, err, func() []message.Message { return s.Messages })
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
