package store

import (
	"errors"

	"github.com/apogeemq/apogee/internal/state"
)

// Each visits the applied rows that start with prefix, in order. It may not keep the key.
func (t Table[V]) Each(s *Store, prefix state.Key, visit func(key state.Key, value V)) error {
	var bad error
	err := s.state.Scan(prefix, nil, func(key state.Key, encoded []byte) bool {
		var value V
		if value, bad = t.decode(encoded); bad == nil {
			visit(key, value)
		}
		return bad == nil
	})
	return errors.Join(err, bad)
}

// TopicByID returns a topic, or nil if it has been deleted.
func (s *Store) TopicByID(id uint32) *Topic {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.topicsByID[id]; t != nil {
		return t.Topic
	}
	return nil
}
