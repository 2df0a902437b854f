package broker

import (
	"errors"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/store"
)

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
