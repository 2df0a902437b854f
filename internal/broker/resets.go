package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/store"
)

// ResetOffsets moves a group to other offsets in a topic, which are given by queue.
// Running members drop what they have in hand and go on there.
func (b *Broker) ResetOffsets(name, topic string, offsets map[int32]int64) (*Commit, error) {
	return b.reset(name, topic, offsets, func(*store.Draft) error { return nil })
}

// reset runs also as part of the same change, which it may refuse.
func (b *Broker) reset(name, topic string, offsets map[int32]int64, also func(*store.Draft) error) (*Commit, error) {
	if err := errors.Join(checkGroupName(name), checkTopicName(topic)); err != nil {
		return nil, err
	}
	var tell func()
	commit, err := b.changeMembers(func(d *store.Draft) error {
		t := d.Topic(topic)
		if t == nil {
			return fmt.Errorf("%w: %s", ErrNoTopic, topic)
		}
		for queue, offset := range offsets {
			if err := checkQueue(topic, queue, t.Queues); err != nil {
				return err
			}
			if offset < 0 || offset > t.End(queue) {
				return fmt.Errorf("%w: queue %d of topic %s has offsets from 0 to %d, so not %d", ErrInvalid, queue, topic, t.End(queue), offset)
			}
		}
		if err := b.ensureGroup(d, name); err != nil {
			return err
		}
		if err := also(d); err != nil {
			return err
		}
		for queue, offset := range offsets {
			if err := store.Offsets.Put(d, offsetKey(name, t, queue), offset); err != nil {
				return err
			}
		}
		tell = b.members.Reset(time.Now(), name, topic, offsets)
		return nil
	})
	if err != nil {
		return nil, err
	}
	b.config.Log.Info("resetting a group's offsets", "group", name, "topic", topic, "queues", len(offsets))
	commit.Then(func(unknown error) {
		if unknown == nil {
			tell()
		}
	})
	return commit, nil
}
