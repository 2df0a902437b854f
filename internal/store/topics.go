package store

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/index"
	"github.com/apogeemq/apogee/internal/nap"
)

// topic is an applied topic. A change replaces its Topic, so readers may keep one.
type topic struct {
	*Topic
	queues []*queue
	// watchers wait for a message in any of the queues.
	watchers watchers
}

type queue struct {
	id        index.Queue
	min, max  int64
	closedEnd int64 // The offsets from here on are in the active segment.
	watchers  watchers
	topic     *topic
	// lastRun is where the last read of a closed segment fell. The next one mostly does too.
	lastRun        atomic.Pointer[run]
	noneHeldBefore atomic.Int64
}

// Queue is a queue as it stood at one moment.
type Queue struct {
	// Topic is nil if there is no such topic.
	Topic *Topic
	// Min is the first offset that is kept, and Max the next to be written.
	// Both are 0 if there is no such queue.
	Min, Max int64

	name      string
	queue     *queue
	logMin    int64 // Offsets before it are kept by holds.
	closedEnd int64
	active    uint64
}

// Queue looks up a queue, which need not exist.
func (s *Store) Queue(topic string, number int32) Queue {
	s.mu.RLock()
	defer s.mu.RUnlock()
	view := Queue{name: topic, active: s.active.Number}
	if t := s.topics[topic]; t != nil {
		view.Topic = t.Topic
		if q := t.queue(number); q != nil {
			view.queue, view.Min, view.Max, view.logMin, view.closedEnd = q, q.min, q.max, q.min, q.closedEnd
		}
	}
	return view
}

// Topic returns the named topic, or nil.
func (s *Store) Topic(name string) *Topic { return s.Queue(name, 0).Topic }

// TopicByID returns a topic, or nil if it has been deleted.
func (s *Store) TopicByID(id uint32) *Topic {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.topicsByID[id]; t != nil {
		return t.Topic
	}
	return nil
}

// Topics returns the names of all topics, sorted.
func (s *Store) Topics() []string {
	s.mu.RLock()
	names := slices.Collect(maps.Keys(s.topics))
	s.mu.RUnlock()
	slices.Sort(names)
	return names
}

// TopicsChanged signals to one reader that a topic has been made, changed or deleted.
func (s *Store) TopicsChanged() <-chan struct{} { return s.topicsChanged }

// Group returns the named group.
func (s *Store) Group(name string) (g Group, found bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	g, found = s.groups[name]
	return g, found
}

// GroupCount returns how many groups there are.
func (s *Store) GroupCount() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.groups)
}

// Groups returns all groups, sorted by name.
func (s *Store) Groups() []Group {
	s.mu.RLock()
	groups := slices.Collect(maps.Values(s.groups))
	s.mu.RUnlock()
	slices.SortFunc(groups, func(a, b Group) int { return strings.Compare(a.Name, b.Name) })
	return groups
}

func (t *topic) queue(number int32) *queue {
	if t == nil || number < 0 || int(number) >= len(t.queues) {
		return nil
	}
	return t.queues[number]
}

func (s *Store) queue(id index.Queue) *queue { return s.topicsByID[id.Topic()].queue(id.Number()) }

func (s *Store) putTopic(changed Topic) {
	t := s.topics[changed.Name]
	if t == nil {
		t = &topic{}
		s.topics[changed.Name], s.topicsByID[changed.ID] = t, t
	}
	t.Topic = &changed
	for number := int32(len(t.queues)); number < t.Queues; number++ {
		t.queues = append(t.queues, &queue{id: index.QueueOf(t.ID, number), topic: t})
	}
	s.wakeTopic(t)
	nap.Wake(s.topicsChanged)
}

func (s *Store) deleteTopic(name string) {
	t := s.topics[name]
	if t == nil {
		return
	}
	delete(s.topics, name)
	delete(s.topicsByID, t.ID)
	s.stateBatch().DeletePrefix(topicPrefix(runsKey, t.ID))
	s.stateBatch().DeletePrefix(topicPrefix(minimumsKey, t.ID))
	s.stateBatch().DeletePrefix(topicPrefix(sequencesKey, t.ID))
	s.wakeTopic(t)
	nap.Wake(s.topicsChanged)
}
