package broker

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// youngTopic is the age up to which "last" means the beginning. People who try a
// broker out send first and start their consumer afterwards.
const youngTopic = time.Hour

// Start is where a consumer wants to begin in a queue that its group has not read.
type Start string

// The starts. They are stored.
const (
	StartFirst Start = "first"
	StartLast  Start = "last"
	// StartAtTime leaves it to the client, which alone knows the time.
	StartAtTime Start = "time"
	// StartUnstated is for clients whose heartbeat does not tell the truth about it.
	StartUnstated Start = "unstated"
	// StartManual is for applications that keep track of offsets themselves.
	StartManual Start = "manual"
)

func subscriptionKey(group, topic string) state.Key {
	return store.Subscriptions.Key().Text(group).Text(topic)
}

func offsetKey(group string, t *store.DraftTopic, queue int32) state.Key {
	return store.OffsetsOf(group, t.ID).Number(uint64(queue))
}

func subscribe(d *store.Draft, group string, t TopicSubscription, start Start) error {
	key := subscriptionKey(group, t.Topic)
	s, known, err := store.Subscriptions.Get(d, key)
	if err != nil {
		return err
	}
	if topic := d.Topic(t.Topic); !known && topic != nil && !isYoung(d, topic) {
		s.Since = d.Watershed()
	}
	s.Start, s.Language = string(start), string(t.Expression.Language)
	if s.Expression, s.Version = "", 0; t.Expression.Language != filter.Tags && len(t.Expression.Text) <= filter.MaxExpressionSize {
		s.Expression, s.Version = t.Expression.Text, t.Version
	}
	return store.Subscriptions.Put(d, key, s)
}

// isYoung counts a retry topic, since all of it is meant for its group.
func isYoung(d *store.Draft, topic *store.DraftTopic) bool {
	return d.Now()-topic.Created < youngTopic.Milliseconds() || strings.HasPrefix(topic.Name, naming.RetryPrefix)
}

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
		if _, subscribed, err := store.Subscriptions.Get(d, subscriptionKey(group, topic)); subscribed || err != nil {
			return err
		}
		for queue := range t.Queues {
			if _, committed, err := store.Offsets.Get(d, offsetKey(group, t, queue)); committed || err != nil {
				return err
			}
		}
		err := b.ensureGroup(d, group)
		for queue := int32(0); queue < t.Queues && err == nil; queue++ {
			err = store.Offsets.Put(d, offsetKey(group, t, queue), 0)
		}
		changed = true
		return err
	})
	return changed, commit, err
}

// OffsetSource says how sure a GroupOffset is.
type OffsetSource int

// The sources of an offset.
const (
	// OffsetCommitted is what the group committed.
	OffsetCommitted OffsetSource = iota
	// OffsetStart is where the group asked to begin.
	OffsetStart
	// OffsetIfLast is where the group begins if its client turns out to want "last".
	OffsetIfLast
	// OffsetUnknown leaves the choice to the client.
	OffsetUnknown
)

// GroupOffset is the next offset that a group reads in a queue.
type GroupOffset struct {
	Offset int64
	Source OffsetSource
}

// Offset returns a group's place in a queue.
func (b *Broker) Offset(group, topic string, queue int32) (GroupOffset, *Commit, error) {
	if err := errors.Join(naming.CheckGroup(group), naming.CheckTopic(topic)); err != nil {
		return GroupOffset{}, nil, err
	}
	var answer GroupOffset
	var since int64
	commit, err := b.store.Change(func(d *store.Draft) (err error) {
		answer, since, err = groupOffset(d, group, topic, queue)
		return err
	})
	if err == nil && (answer.Source == OffsetStart || answer.Source == OffsetIfLast) {
		answer.Offset, err = b.OffsetAt(topic, queue, since)
	}
	return answer, commit, err
}

// groupOffset returns a committed offset, or the time from which to find the start.
func groupOffset(d *store.Draft, group, topic string, queue int32) (answer GroupOffset, since int64, err error) {
	t := d.Topic(topic)
	if t == nil {
		return GroupOffset{Source: OffsetStart}, 0, nil
	}
	committed, found, err := store.Offsets.Get(d, offsetKey(group, t, queue))
	if found || err != nil {
		return GroupOffset{committed, OffsetCommitted}, 0, err
	}
	s, _, err := store.Subscriptions.Get(d, subscriptionKey(group, topic))
	switch start := Start(s.Start); {
	case start == StartFirst, topic == naming.RetryPrefix+group:
		answer.Source = OffsetStart
	case start == StartLast:
		answer.Source, since = OffsetStart, s.Since
	case start == StartUnstated:
		answer.Source, since = OffsetIfLast, s.Since
	case start != StartAtTime && isYoung(d, t):
		answer.Source = OffsetStart
	default:
		answer.Source = OffsetUnknown
	}
	return answer, since, err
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
			if stored, _, err := store.Offsets.Get(d, offsetKey(name, t, queue)); offset < stored || err != nil {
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
	if naming.IsDeadLetterTopic(t.Name) {
		if err := dealtWith(d, name, t, queue, offset); err != nil {
			return err
		}
	}
	if err := b.popsCommitted(d, name, t, queue, offset); err != nil {
		return err
	}
	return b.storeCommit(d, name, t, queue, offset, who)
}
