package remoting

import (
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// sendFields names a send's fields, which have a long and a short spelling.
type sendFields struct {
	group, topic, queue, sysFlag, bornTime, flag, properties, reconsumes, maxRetries, batch string
}

var (
	longSendFields = sendFields{
		"producerGroup", "topic", "queueId", "sysFlag", "bornTimestamp", "flag", "properties", "reconsumeTimes", "maxReconsumeTimes", "batch",
	}
	shortSendFields = sendFields{"a", "b", "e", "f", "g", "h", "i", "j", "l", "m"}
)

// producerFlags are the bits of sysFlag that a producer may set.
const producerFlags = message.FlagCompressed | message.FlagCompression

// keptBatch is the size of batch beyond which scratch memory is let go.
const keptBatch = 256

// sendScratch is reused from send to send, so that one allocates nothing.
type sendScratch struct {
	broker.Send
	receipt broker.Receipt
	ids     []byte
	noted   bool // The broker knows that this connection sends under Group to Topic.
}

// admitSend leaves the send decoded for its handler, since a rate counts the messages of a batch.
func (s *session) admitSend(request *wire.Frame) error {
	send := &s.sends
	err := s.decodeSend(request)
	if send.Caller = s.caller(); err == nil {
		err = s.allow(auth.Sending(send.Topic, len(send.Messages), len(request.Body)))
	}
	if err != nil {
		send.reset()
	} else if !send.noted {
		send.noted = true
		s.broker.NoteProducer(s, send.Group, send.Topic)
	}
	return err
}

func (s *session) send(request *wire.Frame) error {
	defer s.sends.reset()
	s.hasSent = true
	if account := s.identity.account; account != "" && len(s.sends.Messages) == 1 {
		if correlation := s.sends.Messages[0].Properties.Get(propertyCorrelation); correlation != nil {
			s.askers.note(correlation, account, s.conn.Account())
		}
	}
	commit, err := s.broker.Send(&s.sends.Send, &s.sends.receipt)
	if err != nil {
		return err
	}
	s.conn.ReplyAfter(commit, func(dst []byte) []byte { return s.appendReceipt(dst, &request.Header) })
	return nil
}

func (s *session) decodeSend(request *wire.Frame) error {
	names := &shortSendFields
	if request.Code == wire.SendMessage || request.Code == wire.SendReply {
		names = &longSendFields
	}
	args, send := request.Args(), &s.sends.Send
	if group, topic := request.Field(names.group), args.Bytes(names.topic); string(group) != send.Group || string(topic) != send.Topic {
		send.From, send.Group, send.Topic, s.sends.noted = s, string(group), string(topic), false
	}
	send.Queue, send.MaxRetries, send.OneWay = args.Int32(names.queue), statedRetries(request, &args, names.maxRetries), request.IsOneWay()
	m := message.Message{
		Body:       request.Body,
		Properties: request.Field(names.properties),
		Flag:       args.OptionalInt32(names.flag),
		SysFlag:    args.OptionalInt32(names.sysFlag) & producerFlags,
		Reconsumes: args.OptionalInt32(names.reconsumes),
		BornTime:   args.OptionalInt64(names.bornTime),
		BornHost:   s.conn.Remote,
	}
	if err := args.Err(); err != nil {
		return err
	}
	if !args.Bool(names.batch) {
		send.Messages = append(send.Messages, m)
		return nil
	}
	err := s.broker.CheckBatch(&m)
	if err == nil {
		send.Messages, err = message.SplitBatch(send.Messages, &m)
	}
	return err
}

func statedRetries(request *wire.Frame, args *wire.Args, name string) int32 {
	if request.Field(name) == nil {
		return broker.UnstatedRetries
	}
	return args.Int32(name)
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
	s.addReceipt(&e, scratch.ids[:len(scratch.ids)-1], &scratch.receipt)
	if m := &scratch.Messages[0]; scratch.receipt.Due != 0 || m.SysFlag&message.FlagHalf != 0 {
		s.addHeldFields(&e, m.Properties.Get(message.PropertyUniqueID))
	}
	return e.End(nil)
}

func (s *session) addReceipt(e *wire.Encoder, ids []byte, receipt *broker.Receipt) {
	e.Plain("msgId", ids)
	e.Int("queueId", int64(receipt.Queue))
	e.Int("queueOffset", receipt.FirstOffset)
	e.Text("MSG_REGION", s.broker.Region())
	e.Text("TRACE_ON", "true")
}

// addHeldFields gives the producer what it needs to recall or settle the message.
func (s *session) addHeldFields(e *wire.Encoder, uniqueID []byte) {
	if first := s.sends.receipt.UniqueID; len(first) > 0 {
		uniqueID = first
	}
	switch due := s.sends.receipt.Due; {
	case uniqueID == nil:
	case due == 0:
		e.Bytes("transactionId", uniqueID)
	default:
		e.Text("recallHandle", wire.RecallHandle{Topic: s.sends.Topic, Broker: s.broker.Name(), Due: due, UniqueID: string(uniqueID)}.String())
	}
}

func (s *sendScratch) reset() {
	clear(s.Messages) // They point into the read buffer.
	s.Messages, s.ids = s.Messages[:0], s.ids[:0]
	if cap(s.Messages) > keptBatch || len(s.Topic)+len(s.Group) > 1<<10 {
		*s = sendScratch{}
	}
}
