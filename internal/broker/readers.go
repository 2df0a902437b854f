package broker

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// Readers returns the groups that have subscribed to a topic or committed in it, sorted.
func (b *Broker) Readers(name string) (readers []string, err error) {
	topic := b.store.Topic(name)
	for _, g := range b.store.Groups() {
		_, reads, err := store.Subscriptions.Get(b.store, subscriptionKey(g.Name, name))
		if err == nil && !reads && topic != nil {
			err = store.Offsets.Each(b.store, store.OffsetsOf(g.Name, topic.ID), func(state.Key, int64) { reads = true })
		}
		if err != nil {
			return nil, err
		}
		if reads {
			readers = append(readers, g.Name)
		}
	}
	return readers, nil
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
