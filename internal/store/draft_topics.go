package store

import "errors"

// DraftTopic is a topic with all that is proposed.
type DraftTopic struct {
	Topic
	ends []int64
}

// End returns the offset that a queue's next message gets.
func (t *DraftTopic) End(queue int32) int64 { return t.ends[queue] }

// Topic returns the named topic, or nil.
func (d *Draft) Topic(name string) *DraftTopic { return d.topics[name] }

// IsUnborn reports whether no topic has a name, nor ever had it.
func (d *Draft) IsUnborn(name string) (bool, error) {
	if d.topics[name] != nil {
		return false, nil
	}
	deleted, _, err := deletedTopics.Get(d, deletedTopics.Key().Text(name))
	return !deleted, err
}

// TopicOf returns the topic of a stored message, or nil if that has been deleted.
func (d *Draft) TopicOf(found Found) *DraftTopic {
	if t := d.topics[string(found.Message.Topic())]; t != nil && t.ID == found.Topic {
		return t
	}
	return nil
}

// Counts returns how many topics and queues there are.
func (d *Draft) Counts() (topics, queues int) { return len(d.topics), d.queues }

// PutTopic creates or changes a topic.
func (d *Draft) PutTopic(config TopicConfig) (*DraftTopic, error) {
	t := d.topics[config.Name]
	if t == nil {
		var err error
		if t, err = d.newTopic(config.Name); err != nil {
			return nil, err
		}
	}
	changed := t.Topic
	changed.TopicConfig, changed.Queues = config, max(t.Queues, config.ReadQueues, config.WriteQueues)
	if err := topics.Put(d, topics.Key().Text(config.Name), changed); err != nil {
		return nil, err
	}
	added := int(changed.Queues - t.Queues)
	t.Topic, t.ends = changed, append(t.ends, make([]int64, added)...)
	d.topics[config.Name] = t
	d.queues += added
	return t, nil
}

func (d *Draft) newTopic(name string) (*DraftTopic, error) {
	count, _, countErr := topicCount.Get(d, topicCount.Key())
	reborn, _, err := deletedTopics.Get(d, deletedTopics.Key().Text(name))
	if err := errors.Join(countErr, err); err != nil {
		return nil, err
	}
	return &DraftTopic{Topic: Topic{ID: count + 1, Created: d.now, Reborn: reborn}}, topicCount.Put(d, topicCount.Key(), count+1)
}

// DeleteTopic removes a topic. Its messages can no longer be read, and their
// space returns when their segments expire.
func (d *Draft) DeleteTopic(t *DraftTopic) error {
	d.Delete(topics.Key().Text(t.Name))
	delete(d.topics, t.Name)
	d.queues -= len(t.ends)
	return deletedTopics.Put(d, deletedTopics.Key().Text(t.Name), true)
}
