package broker

import (
	"slices"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/producers"
)

// Producer is one connection of a client that sends.
type Producer = producers.Producer

// NoteProducer records that a client sends under a group and, unless topic is
// empty, to that topic. That makes it one to ask about the group's transactions.
func (b *Broker) NoteProducer(p Producer, groupName, topic string) {
	if len(groupName) <= naming.MaxClientIDSize && len(topic) <= message.MaxTopicSize {
		b.producers.Join(p, groupName, topic)
	}
}

// IdentifyProducer records a client's id, by which replies find it.
func (b *Broker) IdentifyProducer(p Producer, clientID string) {
	if naming.CheckClientID(clientID) == nil {
		b.producers.Identify(p, clientID)
	}
}

// ProducerLeft undoes NoteProducer for a group.
func (b *Broker) ProducerLeft(p Producer, groupName string) { b.producers.Leave(p, groupName) }

// ProducerGone forgets a connection, whose latest sends are then in doubt.
func (b *Broker) ProducerGone(p Producer) {
	if sender := b.producers.Disconnect(p); sender != 0 {
		b.recent.Closed(sender)
	}
}

// Sender is a connection's part in a producer group.
type Sender = producers.Sender

// Senders returns the connections of a producer group, or of all whose names are legal if it is "".
func (b *Broker) Senders(name string) []Sender {
	return slices.DeleteFunc(b.producers.Senders(name), func(s Sender) bool { return naming.CheckGroup(s.Group) != nil })
}
