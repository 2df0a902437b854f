package remoting

import (
	"strconv"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// reply is answered once the message is stored and its requester has taken it.
func (s *session) reply(request *wire.Frame) error {
	defer s.sends.reset()
	var receipt broker.Receipt
	answer := s.answerLater(request.Header)
	stored := transport.Answer{Fields: func(e *wire.Encoder) {
		s.addReceipt(e, message.AppendID(nil, s.host, receipt.Positions[0]), &receipt)
	}}
	s.broker.Reply(&s.sends.Send, &receipt, s.mayGetReply, func(commit *broker.Commit, err error) { answer(result{stored, commit, err}) })
	return nil
}

// mayGetReply reports whether the reply that is being sent may go to a connection that claims its requester's id.
func (s *session) mayGetReply(p broker.Producer) bool {
	to, isSession := p.(*session)
	if !isSession || !to.sees(auth.AnyAccount) {
		return false
	}
	account := s.broker.Accounts().NameOf(to.caller())
	return account == s.identity.account || account == s.askers.of(s.sends.Messages[0].Properties.Get(propertyCorrelation))
}

// DeliverReply implements broker.Producer.
func (s *session) DeliverReply(reply message.Stored, done func(error)) {
	m, names := reply.Message(), &longSendFields
	s.ask(wire.PushReply, m.Body, func(e *wire.Encoder) {
		// Java insists on the first three, and uses none of them.
		e.Text(names.group, s.broker.Name())
		e.Text("defaultTopic", "TBW102")
		e.Int("defaultTopicQueueNums", 4)
		e.Bytes(names.topic, reply.Topic())
		e.Int(names.queue, int64(reply.Queue()))
		e.Int(names.sysFlag, int64(m.SysFlag))
		e.Int(names.bornTime, m.BornTime)
		e.Int(names.flag, int64(m.Flag))
		e.Bytes(names.properties, m.Properties.WithDefault("PUSH_REPLY_TIME", strconv.FormatInt(reply.StoreTime(), 10)))
		e.Int(names.reconsumes, int64(m.Reconsumes))
		e.Text("unitMode", "false")
		e.Text("bornHost", m.BornHost.String())
		e.Text("storeHost", s.host.String())
		e.Int("storeTimestamp", reply.StoreTime())
	}, done)
}
