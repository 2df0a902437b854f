package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/store"
)

// Blocker returns the first message of a queue that a group has not finished and
// that one of its members wants.
func (b *Broker) Blocker(group string, name QueueName) (message.Stored, error) {
	place, err := b.placeIn(group, name)
	if err != nil {
		return nil, err
	}
	return b.BlockerAt(group, place)
}

func (b *Broker) placeIn(group string, name QueueName) (place QueueLag, err error) {
	if _, err := b.Group(group); err != nil {
		return place, err
	}
	if _, err := b.Topic(name.Topic); err != nil {
		return place, err
	}
	lags, err := b.Lag(group)
	if at := slices.IndexFunc(lags, func(l QueueLag) bool { return l.Topic == name.Topic && l.Queue == name.Queue }); at >= 0 {
		return lags[at], nil
	}
	return place, cmp.Or(err, fmt.Errorf("%w: group %s reads no queue %d of topic %s; see apogee group lag", ErrNoMessage, group, name.Queue, name.Topic))
}

// BlockerAt is Blocker for a caller that knows the group's place.
func (b *Broker) BlockerAt(group string, place QueueLag) (message.Stored, error) {
	wanted := b.groupFilter(group, place.Topic)
	m, err := store.WithQueue(b.store, place.Topic, place.Queue, func(q store.Queue) (_ message.Stored, err error) {
		out, next := Messages{MaxCount: 1}, max(place.Offset, q.Min)
		for end := min(q.Max, next+maxPassedOver); next < end && out.Count == 0 && err == nil; {
			next, err = b.store.Read(&out, q, next, wanted)
		}
		return out.Data, err
	})
	if err == nil && len(m) == 0 {
		err = fmt.Errorf("%w: none blocks group %s in queue %d of topic %s; see apogee group lag", ErrNoMessage, group, place.Queue, place.Topic)
	}
	return m, err
}

// maxPassedOver bounds the search for a blocker among messages that no filter selects.
const maxPassedOver = 1 << 20

// groupFilter selects what any member wants of a topic, or everything if none says.
func (b *Broker) groupFilter(group, topic string) filter.Filter {
	var filters []filter.Filter
	for _, m := range b.members.Report(group).Members {
		if expression, subscribes := m.Subscriptions[topic]; subscribes {
			f, _ := filter.Compile(expression) // An invalid one gives nil, so that nothing is passed over.
			filters = append(filters, f)
		}
	}
	if len(filters) == 0 {
		return nil
	}
	return filter.Any(filters)
}

// Skip makes a group's Blocker, which must be at the offset, a dead letter and
// moves the group past it. Both happen or neither does.
func (b *Broker) Skip(name string, queue QueueName, offset int64, by string) (*Commit, error) {
	if b.config.Disk.Full() {
		return nil, ErrDiskFull
	}
	if commit, popped, err := b.dispatcher.Skip(name, queue, offset); popped || err != nil {
		return commit, err
	}
	movedOn := func(to int64) error {
		return fmt.Errorf("%w: group %s stands at offset %d, not at %d; look again", ErrTooLate, name, to, offset)
	}
	topic := b.store.Topic(queue.Topic)
	place, err := b.placeIn(name, queue)
	if err != nil {
		return nil, err
	}
	blocker, err := b.BlockerAt(name, place)
	if err != nil {
		return nil, err
	}
	if blocker.QueueOffset() != offset {
		return nil, movedOn(blocker.QueueOffset())
	}
	return b.reset(name, queue.Topic, map[int32]int64{queue.Queue: offset + 1}, by, func(d *store.Draft) error {
		at, _, err := bookmark.Of(d, name, queue.Topic, queue.Queue)
		switch {
		case err != nil:
			return err
		case topic == nil || d.Topic(queue.Topic).ID != topic.ID:
			return noSuchTopic(queue.Topic)
		case at.Source == bookmark.OffsetCommitted && (at.Offset < place.Offset || at.Offset > offset):
			return movedOn(at.Offset)
		}
		return b.copyOnce(d, planDeadLetter(name), group.FailedCopy(blocker))
	})
}
