package remoting

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// sendFields names a send's fields, which have a long and a short spelling.
type sendFields struct {
	topic, queue, sysFlag, bornTime, flag, properties, reconsumes, batch string
}

var (
	longSendFields  = sendFields{"topic", "queueId", "sysFlag", "bornTimestamp", "flag", "properties", "reconsumeTimes", "batch"}
	shortSendFields = sendFields{"b", "e", "f", "g", "h", "i", "j", "m"}
)

// producerFlags are the bits of sysFlag that a producer may set.
const producerFlags = message.FlagCompressed | message.FlagCompression | message.FlagTransaction

// keptBatch is the size of batch beyond which scratch memory is let go.
const keptBatch = 256

// sendScratch is reused from send to send, so that one allocates nothing.
type sendScratch struct {
	topic    string
	messages []message.Message
	receipt  broker.Receipt
	ids      []byte
}

func (s *session) send(request *wire.Frame) error {
	names := &shortSendFields
	if request.Code == wire.SendMessage {
		names = &longSendFields
	}
	args, scratch := request.Args(), &s.sends
	defer scratch.reset()
	if topic := args.Bytes(names.topic); string(topic) != scratch.topic {
		scratch.topic = string(topic)
	}
	queue := args.Int32(names.queue)
	m := message.Message{
		Body:       request.Body,
		Properties: request.Field(names.properties),
		Flag:       args.OptionalInt32(names.flag),
		SysFlag:    args.OptionalInt32(names.sysFlag) & producerFlags,
		Reconsumes: args.OptionalInt32(names.reconsumes),
		BornTime:   args.OptionalInt64(names.bornTime),
		BornHost:   s.conn.Remote,
	}
	err := args.Err()
	if err != nil {
		return err
	}
	if !args.Bool(names.batch) {
		scratch.messages = append(scratch.messages, m)
	} else if err = broker.CheckEnvelope(&m); err == nil {
		scratch.messages, err = message.SplitBatch(scratch.messages, &m)
	}
	if err != nil {
		return err
	}

	commit, err := s.broker.Send(scratch.topic, queue, scratch.messages, &scratch.receipt)
	if err != nil {
		return err
	}
	s.conn.ReplyAfter(commit, func(dst []byte) []byte { return s.appendReceipt(dst, &request.Header) })
	return nil
}

// appendReceipt spells out what transport.Answer does, to spare the hottest
// reply an allocation.
func (s *session) appendReceipt(dst []byte, request *wire.Header) []byte {
	if request.IsOneWay() {
		return dst
	}
	scratch := &s.sends
	for _, position := range scratch.receipt.Positions {
		scratch.ids = append(message.AppendID(scratch.ids, s.host, position), ',')
	}
	e := wire.Begin(dst, request.Reply(wire.Success, ""))
	e.Bytes("msgId", scratch.ids[:len(scratch.ids)-1])
	e.Int("queueId", int64(scratch.receipt.Queue))
	e.Int("queueOffset", scratch.receipt.FirstOffset)
	e.Text("MSG_REGION", "DefaultRegion")
	e.Text("TRACE_ON", "true")
	return e.End(nil)
}

func (s *sendScratch) reset() {
	clear(s.messages) // They point into the read buffer.
	s.messages, s.ids = s.messages[:0], s.ids[:0]
	if cap(s.messages) > keptBatch || len(s.topic) > message.MaxTopicSize {
		*s = sendScratch{}
	}
}
