package coordinator

import (
	"cmp"
	"fmt"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/store"
)

// maxUnborn bounds the topics that do not exist, of which one group is a reader.
const maxUnborn = 1000

var errTooManyUnborn = fmt.Errorf("%w: a group waits for %d topics at most that do not exist; create this one", ErrNoQueue, maxUnborn)

// subscriber notes, within one change, which topics a group reads. Clients are told of
// a topic before its first send, so they may name one that does not exist.
type subscriber struct {
	draft *store.Draft
	group string
	// unborn counts those, once one more is named.
	unborn  int
	counted bool
}

func wholeTopic(name string) bookmark.Subscription {
	return bookmark.Subscription{Topic: name, Expression: filter.Expression{Language: filter.Tags}}
}

// makeRoom reports whether the group may be a reader of a topic, and then counts it as one.
func (s *subscriber) makeRoom(topic string) (room bool, err error) {
	if s.draft.Topic(topic) != nil {
		return true, nil
	}
	if _, known, err := bookmark.SubscriptionOf(s.draft, s.group, topic); known || err != nil {
		return known, err
	}
	if !s.counted {
		if s.unborn, err = bookmark.CountUnborn(s.draft, s.group); err != nil {
			return false, err
		}
		s.counted = true
	}
	s.unborn++
	return s.unborn <= maxUnborn, nil
}

// assigned cannot know the start, since auto.offset.reset never leaves the client.
func (s *subscriber) assigned(topic string) error {
	if room, err := s.makeRoom(topic); !room || err != nil {
		return err
	}
	return bookmark.SubscribeOnce(s.draft, s.group, wholeTopic(topic), bookmark.StartUnstated)
}

// commitStart stands for a commit of 0 in a topic that its first send has yet to create. Kafka refuses
// that, but here a consumer that begins at the latest and is restarted would then miss the first records.
func (c *Coordinator) commitStart(s *subscriber, o *Offset) error {
	switch shape, err := c.host.Route(o.Topic); {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNoQueue, err)
	case o.Queue < 0 || o.Queue >= shape.ReadQueues:
		return ErrNoQueue
	}
	if room, err := s.makeRoom(o.Topic); !room || err != nil {
		return cmp.Or(err, errTooManyUnborn)
	}
	if err := c.host.Keep(s.draft, s.group); err != nil {
		return err
	}
	return bookmark.Subscribe(s.draft, s.group, wholeTopic(o.Topic), bookmark.StartFirst)
}
