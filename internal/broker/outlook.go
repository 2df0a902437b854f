package broker

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// Lifetime returns how long messages are kept at present, and whether it is the cap
// on the log's size that decides this.
func (b *Broker) Lifetime() (lifetime time.Duration, capped bool) {
	oldest, found, size := b.store.Oldest()
	if limit := b.config.MaxSize; found && oldest.FirstTime != 0 && limit > 0 && size >= limit/2 {
		// The time in which the log would fill, at the rate at which it has grown.
		filled := float64(b.clock()-oldest.FirstTime) * float64(time.Millisecond) * float64(limit) / float64(size)
		if filled < float64(b.config.Retention) {
			return time.Duration(max(filled, 0)), true
		}
	}
	return b.config.Retention, false
}

// Readership is Readers for all topics at once.
func (b *Broker) Readership() (map[string][]string, error) {
	readers := map[string][]string{}
	note := func(topic, group string) {
		// Rows come in the order of their groups.
		if known := readers[topic]; len(known) == 0 || known[len(known)-1] != group {
			if _, exists := b.store.Group(group); exists {
				readers[topic] = append(known, group)
			}
		}
	}
	err := errors.Join(
		store.Subscriptions.Each(b.store, store.Subscriptions.Key(), func(key state.Key, _ store.Subscription) {
			group, rest := cutText(key[1:])
			topic, _ := cutText(rest)
			note(topic, group)
		}),
		store.Offsets.Each(b.store, store.Offsets.Key(), func(key state.Key, _ int64) {
			group, rest := cutText(key[1:])
			if topic := b.store.TopicByID(uint32(rest.NumberAt(0))); topic != nil {
				note(topic.Name, group)
			}
		}))
	for topic, groups := range readers {
		slices.Sort(groups)
		readers[topic] = slices.Compact(groups)
	}
	return readers, err
}

func cutText(key state.Key) (text string, rest state.Key) {
	length, size := binary.Uvarint(key)
	return string(key[size:][:length]), key[size:][length:]
}

// IsForApplications reports whether consumer groups are meant to read a topic as it fills.
func (b *Broker) IsForApplications(topic string) bool {
	return !naming.IsGroupTopic(topic) && topic != b.replyTopic && !naming.IsSharedTraceTopic(topic)
}
