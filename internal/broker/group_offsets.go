package broker

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/trace"
)

// StartAtFirst has a group begin a topic at its first message, whenever it comes and whatever
// start its clients ask for. It does nothing if the group has already come to the topic.
func (b *Broker) StartAtFirst(group, topic string) (changed bool, commit *Commit, err error) {
	if err := errors.Join(naming.CheckAnyGroup(group), naming.CheckTopic(topic)); err != nil {
		return false, nil, err
	}
	commit, err = b.store.Change(func(d *store.Draft) error {
		t := d.Topic(topic)
		if t == nil {
			return noSuchTopic(topic)
		}
		if _, subscribed, err := bookmark.SubscriptionOf(d, group, topic); subscribed || err != nil {
			return err
		}
		for queue := range t.Queues {
			if _, committed, err := bookmark.Committed(d, group, t.ID, queue); committed || err != nil {
				return err
			}
		}
		err := b.ensureGroup(d, group)
		for queue := int32(0); queue < t.Queues && err == nil; queue++ {
			err = bookmark.Set(d, group, t.ID, queue, 0)
		}
		changed = true
		return err
	})
	return changed, commit, err
}

// Offset returns a group's place in a queue.
func (b *Broker) Offset(group, topic string, queue int32) (bookmark.Offset, *Commit, error) {
	if err := errors.Join(naming.CheckGroup(group), naming.CheckTopic(topic)); err != nil {
		return bookmark.Offset{}, nil, err
	}
	var answer bookmark.Offset
	var since int64
	commit, err := b.store.Change(func(d *store.Draft) (err error) {
		answer, since, err = bookmark.Of(d, group, topic, queue)
		return err
	})
	if err == nil && (answer.Source == bookmark.OffsetStart || answer.Source == bookmark.OffsetIfLast) {
		answer.Offset, err = b.OffsetAt(topic, queue, since)
	}
	return answer, commit, err
}

// CommitOffset stores the next offset that a group will read. It may go back,
// unless the client has lost the queue to another. It is ignored if a reset has overtaken it.
func (b *Broker) CommitOffset(c OffsetCommit) (*Commit, error) {
	name, topic, queue, offset := c.Group, c.Topic, c.Queue.Queue, c.Offset
	if err := naming.CheckGroup(name); err != nil {
		return nil, err
	}
	if offset < 0 {
		return nil, fmt.Errorf("%w: offset %d is negative", ErrInvalid, offset)
	}
	return b.changeMembers(func(d *store.Draft) error {
		t := d.Topic(topic)
		if t == nil {
			// A consumer that waits for the topic commits the 0 that it was told.
			if _, err := b.shape(topic, nil); err != nil || offset == 0 {
				return err
			}
			return fmt.Errorf("%w: %s, so offset %d means nothing", ErrNoTopic, topic, offset)
		}
		if err := checkQueue(topic, queue, t.Queues); err != nil {
			return err
		}
		if err := b.checkNoKafkaMembers(d, name, cureForTwoKinds); err != nil {
			return err
		}
		if err := b.admitCommit(d, name, t, queue, offset); err != nil {
			return err
		}
		offset, use := b.members.Commit(time.Now(), c)
		if use == group.Ignore {
			return nil
		}
		if use == group.StoreIfHigher {
			if stored, _, err := bookmark.Committed(d, name, t.ID, queue); offset < stored || err != nil {
				return err
			}
		}
		return b.moveGroup(d, name, t, queue, offset, func() string { return b.nameOf(c.Client, name) })
	})
}

func (b *Broker) admitCommit(d *store.Draft, name string, t *store.DraftTopic, queue int32, offset int64) error {
	if t.Reborn && offset > t.End(queue) {
		return fmt.Errorf("%w: offset %d is past the end of the queue, and must be from before topic %s was deleted", ErrInvalid, offset, t.Name)
	}
	return b.ensureGroup(d, name)
}

// moveGroup does all that follows from a commit. It asks who has sent it only if that is recorded.
func (b *Broker) moveGroup(d *store.Draft, name string, t *store.DraftTopic, queue int32, offset int64, who func() string) error {
	if err := bookmark.ReleaseRead(d, name, t, queue, offset); err != nil {
		return err
	}
	if err := b.dispatcher.Committed(d, name, t, queue, offset); err != nil {
		return err
	}
	return b.storeCommit(d, name, t, queue, offset, who)
}

// Readers returns the groups that have subscribed to a topic or committed in it, sorted.
func (b *Broker) Readers(topic string) ([]string, error) { return bookmark.Readers(b.store, topic) }

// Readership is Readers for all topics at once.
func (b *Broker) Readership() (map[string][]string, error) { return bookmark.Readership(b.store) }

// StartOf returns where a group has asked to begin in a topic, or nothing.
func (b *Broker) StartOf(name, topic string) (bookmark.Start, error) {
	s, _, err := bookmark.SubscriptionOf(b.store, name, topic)
	return bookmark.Start(s.Start), err
}

// storeCommit stores the offset that a client has committed, and records the move.
func (b *Broker) storeCommit(d *store.Draft, group string, t *store.DraftTopic, queue int32, offset int64, who func() string) error {
	former, found, err := d.SwapOffset(bookmark.Key(group, t.ID, queue), offset)
	if err != nil || found && former == offset || b.history.IsOff() {
		return err
	}
	act := trace.Act{Topic: t.ID, Queue: queue, Group: group, Who: who()}
	b.history.RecordCommit(act, t, former, offset, found)
	return nil
}
