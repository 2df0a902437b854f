package bookmark

import (
	"errors"
	"slices"

	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// Readers returns the groups that have subscribed to a topic or committed in it, sorted.
func Readers(s *store.Store, name string) (readers []string, err error) {
	topic := s.Topic(name)
	for _, g := range s.Groups() {
		_, reads, err := SubscriptionOf(s, g.Name, name)
		if err == nil && !reads && topic != nil {
			err = store.Offsets.Each(s, store.OffsetsOf(g.Name, topic.ID), func(state.Key, int64) { reads = true })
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
func Readership(s *store.Store) (map[string][]string, error) {
	readers := map[string][]string{}
	note := func(topic, group string) {
		// Rows come in the order of their groups.
		if known := readers[topic]; len(known) == 0 || known[len(known)-1] != group {
			if _, exists := s.Group(group); exists {
				readers[topic] = append(known, group)
			}
		}
	}
	err := errors.Join(
		store.Subscriptions.Each(s, store.Subscriptions.Key(), func(key state.Key, _ store.Subscription) {
			group, rest := key[1:].CutText()
			topic, _ := rest.CutText()
			note(topic, group)
		}),
		store.Offsets.Each(s, store.Offsets.Key(), func(key state.Key, _ int64) {
			group, rest := key[1:].CutText()
			if topic := s.TopicByID(uint32(rest.NumberAt(0))); topic != nil {
				note(topic.Name, group)
			}
		}))
	for topic, groups := range readers {
		slices.Sort(groups)
		readers[topic] = slices.Compact(groups)
	}
	return readers, err
}
