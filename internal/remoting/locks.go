package remoting

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

type messageQueue struct {
	Broker string `json:"brokerName"`
	Queue  int32  `json:"queueId"`
	Topic  string `json:"topic"`
}

type lockRequest struct {
	Group     string         `json:"consumerGroup"`
	ClientID  string         `json:"clientId"`
	Queues    []messageQueue `json:"mqSet"`
	MembersOf string         `json:"membersOf"` // Only from Apogee's client.
}

func (r *lockRequest) from(s *session) broker.Locking {
	names := make([]broker.QueueName, len(r.Queues))
	for i, q := range r.Queues {
		names[i] = broker.QueueName{Topic: q.Topic, Queue: q.Queue}
	}
	return broker.Locking{Client: s, Group: r.Group, ClientID: r.ClientID, Queues: names, MembersOf: r.MembersOf}
}

func (s *session) lock(request *wire.Frame, body lockRequest) error {
	granted, commit, err := s.broker.Lock(body.from(s))
	if err != nil {
		return err
	}
	held := make([]messageQueue, len(granted))
	for i, q := range granted {
		held[i] = messageQueue{s.broker.Name(), q.Queue, q.Topic}
	}
	s.answerAfter(commit, request, transport.JSON(struct {
		Held []messageQueue `json:"lockOKMQSet"`
	}{held}))
	return nil
}

func (s *session) unlock(request *wire.Frame, body lockRequest) error {
	commit, err := s.broker.Unlock(body.from(s))
	return s.acknowledge(request, commit, err)
}
