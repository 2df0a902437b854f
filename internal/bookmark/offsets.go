package bookmark

import (
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// Source says how sure an Offset is.
type Source int

// The sources of an offset.
const (
	// OffsetCommitted is what the group committed.
	OffsetCommitted Source = iota
	// OffsetStart is where the group asked to begin.
	OffsetStart
	// OffsetIfLast is where the group begins if its client turns out to want "last".
	OffsetIfLast
	// OffsetUnknown leaves the choice to the client.
	OffsetUnknown
)

// Offset is the next offset that a group reads in a queue.
type Offset struct {
	Offset int64
	Source Source
}

// Of returns a committed offset, or the time from which to find the start.
func Of(d *store.Draft, group, topic string, queue int32) (answer Offset, since int64, err error) {
	t := d.Topic(topic)
	if t == nil {
		return Offset{Source: OffsetStart}, 0, nil
	}
	committed, found, err := Committed(d, group, t.ID, queue)
	if found || err != nil {
		return Offset{committed, OffsetCommitted}, 0, err
	}
	s, _, err := SubscriptionOf(d, group, topic)
	switch start := Start(s.Start); {
	case start == StartFirst, topic == naming.RetryTopic(group):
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

// Key names the row of a group's offset in a queue.
func Key(group string, topic uint32, queue int32) state.Key {
	return store.OffsetsOf(group, topic).Number(uint64(queue))
}

// Committed returns a group's stored offset in a queue.
func Committed(from store.Rows, group string, topic uint32, queue int32) (offset int64, found bool, err error) {
	return store.Offsets.Get(from, Key(group, topic, queue))
}

// Set stores an offset that no client has committed.
func Set(d *store.Draft, group string, topic uint32, queue int32, offset int64) error {
	return store.Offsets.Put(d, Key(group, topic, queue), offset)
}

// EachOffset visits the applied offsets that a group has in topics that exist.
func EachOffset(s *store.Store, group string, visit func(topic string, queue int32, offset int64)) error {
	prefix := store.Offsets.Key().Text(group)
	return store.Offsets.Each(s, prefix, func(key state.Key, offset int64) {
		if topic := s.TopicByID(uint32(key.NumberAt(len(prefix)))); topic != nil {
			visit(topic.Name, int32(key.NumberAt(len(prefix)+8)), offset)
		}
	})
}
