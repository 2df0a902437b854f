package coordinator

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/filter"
)

func wholeTopic(name string) bookmark.Subscription {
	return bookmark.Subscription{Topic: name, Expression: filter.Expression{Language: filter.Tags}}
}

// assigned cannot know the start, since auto.offset.reset never leaves the client.
func assigned(a *bookmark.Allowance, topic string) error {
	if err := a.Admit(topic); errors.Is(err, bookmark.ErrTooManyUnborn) {
		return nil
	} else if err != nil {
		return err
	}
	return bookmark.SubscribeOnce(a.Draft, a.Group, wholeTopic(topic), bookmark.StartUnstated)
}

// commitStart stands for a commit of 0 in a topic that its first send has yet to create. Kafka refuses
// that, but here a consumer that begins at the latest and is restarted would then miss the first records.
func (c *Coordinator) commitStart(a *bookmark.Allowance, o *Offset) error {
	switch shape, err := c.host.Route(o.Topic); {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNoQueue, err)
	case o.Queue < 0 || o.Queue >= shape.ReadQueues:
		return ErrNoQueue
	}
	if err := a.Admit(o.Topic); errors.Is(err, bookmark.ErrTooManyUnborn) {
		c.metrics.Refused(bookmark.UnbornLabel)
		return ErrNoQueue
	} else if err != nil {
		return err
	}
	if err := c.host.Keep(a.Draft, a.Group); err != nil {
		return err
	}
	return bookmark.Subscribe(a.Draft, a.Group, wholeTopic(o.Topic), bookmark.StartFirst)
}
