package broker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

// propertyRequester names the client that waits for a reply, on the request and on the reply.
const propertyRequester = "REPLY_TO_CLIENT"

// noteRequest prepares for a reply, which may come before the requester's first heartbeat.
func (b *Broker) noteRequest(from Producer, m *message.Message, clientID string) {
	// An application that forwards a request is not the one that waits.
	if from != nil && len(b.producers.OfClient(clientID)) == 0 && m.Properties.Get("CLUSTER") == nil {
		b.IdentifyProducer(from, clientID)
	}
	// The consumer makes the reply's topic from it.
	m.Properties = m.Properties.WithDefault("CLUSTER", b.config.Cluster)
}

// Reply stores the answer to a request, and hands it to the client that waits for
// it, of whose connections only those count that mayGet accepts.
// It calls done once, from any goroutine, when that client has taken it or cannot.
func (b *Broker) Reply(s *Send, receipt *Receipt, mayGet func(Producer) bool, done func(*Commit, error)) {
	requesters, commit, err := b.storeReply(s, receipt, mayGet)
	if err != nil {
		done(nil, err)
		return
	}
	stamp := message.Stamp{Topic: s.Topic, Queue: receipt.Queue, QueueOffset: receipt.FirstOffset, Position: receipt.Positions[0], StoreTime: b.Now()}
	deliverReply(requesters, message.Append(nil, &s.Messages[0], &stamp), nil, func(err error) { done(commit, err) })
}

func (b *Broker) storeReply(s *Send, receipt *Receipt, mayGet func(Producer) bool) (requesters []Producer, commit *Commit, err error) {
	if len(s.Messages) != 1 {
		return nil, nil, fmt.Errorf("%w: a reply is one message", ErrIllegalMessage)
	}
	clientID := s.Messages[0].Properties.Get(propertyRequester)
	requesters = slices.DeleteFunc(b.producers.OfClient(string(clientID)), func(p Producer) bool { return !mayGet(p) })
	if len(requesters) == 0 {
		return nil, nil, fmt.Errorf("%w: %.255q, which the reply's %s names, is not connected", ErrOffline, clientID, propertyRequester)
	}
	if err := checkSize(&s.Messages[0]); err != nil {
		return nil, nil, err
	}
	commit, err = b.changeMessages(func(d *store.Draft) error {
		return b.carryOut(d, plan{topic: s.Topic, queue: anyQueue}, s.Messages, receipt)
	})
	return requesters, commit, err
}

// deliverReply tries a client's connections in turn, as one may be dead.
func deliverReply(to []Producer, reply message.Stored, failed error, done func(error)) {
	if len(to) == 0 {
		done(failed)
		return
	}
	to[0].DeliverReply(reply, func(err error) {
		if err == nil {
			done(nil)
			return
		}
		deliverReply(to[1:], reply, errors.Join(failed, err), done)
	})
}
