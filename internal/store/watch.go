package store

// Watch is a wait for a queue to change.
type Watch struct {
	wake  func()
	topic string
	list  *watchers // Nil once it is woken or stopped.
	place int
}

type watchers []*Watch

// Watch calls wake once, when q gets a message or its topic is made, changed or
// deleted. It returns nil, and never calls, if that has happened since q was
// looked up. wake runs on the replica's goroutine and must not block.
func (s *Store) Watch(q Queue, wake func()) *Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	var now *Topic
	if t := s.topics[q.name]; t != nil {
		now = t.Topic
	}
	if now != q.Topic || q.queue != nil && q.queue.max != q.Max {
		return nil
	}

	if q.queue != nil {
		return q.queue.watchers.add(q.name, wake)
	}
	return s.await(q.name, wake)
}

// WatchTopic is Watch for all of a topic's queues, from now on.
func (s *Store) WatchTopic(name string, wake func()) *Watch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.topics[name]; t != nil {
		return t.watchers.add(name, wake)
	}
	return s.await(name, wake)
}

func (s *Store) await(topic string, wake func()) *Watch {
	if s.awaited[topic] == nil {
		s.awaited[topic] = &watchers{}
	}
	return s.awaited[topic].add(topic, wake)
}

func (list *watchers) add(topic string, wake func()) *Watch {
	w := &Watch{wake: wake, topic: topic, list: list, place: len(*list)}
	*list = append(*list, w)
	return w
}

// Unwatch ends a wait, and reports whether that came before its wake.
func (s *Store) Unwatch(w *Watch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.list == nil {
		return false
	}
	list := *w.list
	last := len(list) - 1
	list[w.place] = list[last]
	list[w.place].place = w.place
	list[last] = nil
	*w.list = list[:last]
	if last == 0 && s.awaited[w.topic] == w.list {
		delete(s.awaited, w.topic)
	}
	w.list = nil
	return true
}

func (s *Store) wakeTopic(t *topic) {
	s.wakeAll(&t.watchers)
	for _, q := range t.queues {
		s.wakeAll(&q.watchers)
	}
	if list := s.awaited[t.Name]; list != nil {
		s.wakeAll(list)
		delete(s.awaited, t.Name)
	}
}

// wakeAll empties a list. Apply calls the watches once the whole entry is visible.
func (s *Store) wakeAll(list *watchers) {
	if len(*list) == 0 {
		return
	}
	for _, w := range *list {
		w.list = nil
	}
	s.applying.woken = append(s.applying.woken, *list...)
	clear(*list)
	*list = (*list)[:0]
}
