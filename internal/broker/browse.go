package broker

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/browse"
	"github.com/apogeemq/apogee/internal/naming"
)

// Place is a point in the order of a topic's messages.
type Place = browse.Place

// Browse asks for a topic's messages from a place on, up to but not including a time.
type Browse struct {
	Topic string
	// Queue is negative for all.
	Queue  int32
	From   Place
	Before int64
	// floors has, by queue, the first offset that counts.
	floors []int64
}

// Browse adds messages to out, oldest first, and changes no group's place. It
// returns where to go on, or nil at the end.
func (b *Broker) Browse(out *Messages, ask Browse) (next *Place, err error) {
	queues, err := b.browsed(ask.Topic, ask.Queue)
	if err != nil {
		return nil, err
	}
	return queues.Forward(out, ask.From, ask.Before, ask.floors)
}

// BrowseBack is Browse in the other direction: from a place, which is included, back to a time.
func (b *Broker) BrowseBack(out *Messages, topic string, queue int32, from Place, since int64) (next *Place, err error) {
	if naming.IsDeadLetterTopic(topic) {
		return nil, fmt.Errorf("%w: dead letters are listed oldest first only", ErrInvalid)
	}
	queues, err := b.browsed(topic, queue)
	if err != nil {
		return nil, err
	}
	return queues.Back(out, from, since)
}

func (b *Broker) browsed(name string, queue int32) (browse.Queues, error) {
	topic, err := b.Topic(name)
	if err != nil {
		return browse.Queues{}, err
	}
	if queue < 0 {
		return browse.Queues{Store: b.store, Topic: name, End: topic.Queues}, nil
	}
	return browse.Queues{Store: b.store, Topic: name, First: queue, End: queue + 1}, checkQueue(name, queue, topic.Queues)
}
