package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// ResetOffsets moves a group to other offsets in a topic, which are given by queue.
// Running members drop what they have in hand and go on there. Messages' journeys
// show by whom.
func (b *Broker) ResetOffsets(name, topic string, offsets map[int32]int64, by string) (*Commit, error) {
	return b.reset(name, topic, offsets, by, func(*store.Draft) error { return nil })
}

// reset runs also as part of the same change, which it may refuse.
func (b *Broker) reset(name, topic string, offsets map[int32]int64, by string, also func(*store.Draft) error) (*Commit, error) {
	if err := errors.Join(naming.CheckAnyGroup(name), naming.CheckTopic(topic)); err != nil {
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
		if err := b.checkNoKafkaMembers(d, name, "they cannot be told of a new offset, so stop them first"); err != nil {
			return err
		}
		if err := b.ensureGroup(d, name); err != nil {
			return err
		}
		if err := also(d); err != nil {
			return err
		}
		var resets []store.Reset
		for queue, offset := range offsets {
			resets = append(resets, store.Reset{Group: name, Topic: topic, Queue: queue, Offset: offset})
			if err := b.storeReset(d, t, &resets[len(resets)-1]); err != nil {
				return err
			}
		}
		tell = b.members.Reset(time.Now(), name, topic, offsets)
		b.history.RecordResets(d, name, t, resets, by)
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

func resetKey(name groupQueue) state.Key {
	return store.Resets.Key().Text(name.group).Text(name.Topic).Number(uint64(name.Queue))
}

func queueOfReset(r store.Reset) groupQueue {
	return groupQueue{r.Group, QueueName{Topic: r.Topic, Queue: r.Queue}}
}

// storeReset stores the offset, and a row for the next leader to go on from.
func (b *Broker) storeReset(d *store.Draft, t *store.DraftTopic, r *store.Reset) (err error) {
	if r.Before, _, err = bookmark.Committed(d, r.Group, t.ID, r.Queue); err != nil {
		return err
	}
	if err := b.dispatcher.Reset(d, r.Group, t, r.Queue, r.Offset); err != nil {
		return err
	}
	b.resets[queueOfReset(*r)] = true
	return errors.Join(bookmark.Set(d, r.Group, t.ID, r.Queue, r.Offset), store.Resets.Put(d, resetKey(queueOfReset(*r)), *r))
}

// resumeResets takes over the resets after which nothing has been committed.
func (b *Broker) resumeResets(d *store.Draft) error {
	rows, err := store.Resets.All(b.store)
	if err != nil {
		return err
	}
	b.resets = make(map[groupQueue]bool, len(rows))
	for _, r := range rows {
		name := queueOfReset(r)
		b.resets[name] = true
		at, _, err := bookmark.Of(d, r.Group, r.Topic, r.Queue)
		if err != nil {
			return err
		}
		if at == (bookmark.Offset{Offset: r.Offset, Source: bookmark.OffsetCommitted}) {
			b.members.ResumeReset(time.Now(), r.Group, name.QueueName, r.Offset, r.Before)
		}
	}
	return nil
}

// forgetResets deletes the rows of those that are over.
func (b *Broker) forgetResets(d *store.Draft) {
	for name := range b.resets {
		if !b.members.IsResetting(name.group, name.QueueName) {
			delete(b.resets, name)
			d.Delete(resetKey(name))
		}
	}
}
