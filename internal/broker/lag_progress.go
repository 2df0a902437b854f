package broker

import "slices"

// Progress is how far a group has come in a queue.
type Progress struct {
	QueueName
	// Done, Pulled and Max are offsets, in rising order.
	Done, Pulled, Max int64
	// LastStored is the store time of the last message that is done, or 0.
	LastStored int64
}

// Progress covers one topic or, if that is "", those in which the group has committed or is about to.
func (b *Broker) Progress(name, topic string) (progress []Progress, err error) {
	var lags []QueueLag
	if topic != "" {
		lags, err = b.LagIn(name, topic)
	} else {
		lags, err = b.Lag(name)
	}
	if err != nil {
		return nil, err
	}
	counts := map[string]bool{topic: true}
	for _, lag := range lags {
		counts[lag.Topic] = counts[lag.Topic] || lag.Committed || lag.PerMessage
	}
	for _, member := range b.Connections(name) {
		for subscribed := range member.Subscriptions {
			counts[subscribed] = counts[subscribed] || !member.Broadcast
		}
	}
	pulled := b.members.Pulled(name)
	for _, lag := range slices.DeleteFunc(lags, func(l QueueLag) bool { return !counts[l.Topic] }) {
		p := Progress{QueueName: QueueName{Topic: lag.Topic, Queue: lag.Queue}, Done: lag.Place(), Max: lag.Max}
		if p.Pulled = min(max(pulled[p.QueueName], lag.Next, p.Done), p.Max); p.Done > lag.Min {
			if p.LastStored, err = b.StoredAt(lag.Topic, lag.Queue, p.Done-1); err != nil {
				return nil, err
			}
		}
		progress = append(progress, p)
	}
	return progress, nil
}

// CountSince counts the messages that a topic has kept from a time on. Given a group, it
// counts only those that the group has passed.
func (b *Broker) CountSince(topic *Topic, name string, since int64) (count int64, err error) {
	ends := make([]int64, topic.Queues)
	if name == "" {
		for queue := range topic.Queues {
			ends[queue] = b.MaxOffset(topic.Name, queue)
		}
	} else {
		lags, err := b.LagIn(name, topic.Name)
		if err != nil {
			return 0, err
		}
		for _, lag := range lags {
			if (lag.Committed || lag.PerMessage) && lag.Queue < topic.Queues {
				ends[lag.Queue] = lag.Place()
			}
		}
	}
	for queue, end := range ends {
		first, err := b.OffsetAt(topic.Name, int32(queue), since)
		if err != nil {
			return 0, err
		}
		count += max(end-first, 0)
	}
	return count, nil
}
