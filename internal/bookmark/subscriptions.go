// Package bookmark has the rows that say where a group stands in a topic: since when it
// reads the topic, where it has asked to begin, and its offset in each queue.
//
// They are the same rows whichever protocol a group's members speak. The package keeps
// nothing in memory, and leaves it to the broker whether a client may move a group.
package bookmark

import (
	"errors"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/state"
	"github.com/apogeemq/apogee/internal/store"
)

// youngTopic is the age up to which "last" means the beginning. People who try a
// broker out send first and start their consumer afterwards.
const youngTopic = time.Hour

// Start is where a consumer wants to begin in a queue that its group has not read.
type Start string

// The starts. They are stored.
const (
	StartFirst Start = "first"
	StartLast  Start = "last"
	// StartAtTime leaves it to the client, which alone knows the time.
	StartAtTime Start = "time"
	// StartUnstated is for clients whose heartbeat does not tell the truth about it.
	StartUnstated Start = "unstated"
	// StartManual is for applications that keep track of offsets themselves.
	StartManual Start = "manual"
)

// Subscription is a consumer's interest in one topic.
type Subscription struct {
	Topic      string
	Expression filter.Expression
	Version    int64
}

func subscriptionKey(group, topic string) state.Key {
	return store.Subscriptions.Key().Text(group).Text(topic)
}

// SubscriptionOf returns what a group has last stated about a topic.
func SubscriptionOf(from store.Rows, group, topic string) (s store.Subscription, known bool, err error) {
	return store.Subscriptions.Get(from, subscriptionKey(group, topic))
}

// Subscribe stores a member's statement. The first fixes the moment from which messages are new to the group.
// An Allowance must have admitted the topic.
func Subscribe(d *store.Draft, group string, t Subscription, start Start) error {
	key := subscriptionKey(group, t.Topic)
	s, known, err := store.Subscriptions.Get(d, key)
	if err != nil {
		return err
	}
	if topic := d.Topic(t.Topic); !known && topic != nil && !isYoung(d, topic) {
		s.Since = d.Watershed()
	}
	s.Start, s.Language = string(start), string(t.Expression.Language)
	if s.Expression, s.Version = "", 0; t.Expression.Language != filter.Tags && len(t.Expression.Text) <= filter.MaxExpressionSize {
		s.Expression, s.Version = t.Expression.Text, t.Version
	}
	return store.Subscriptions.Put(d, key, s)
}

// SubscribeOnce is Subscribe, unless the group has made a statement before.
func SubscribeOnce(d *store.Draft, group string, t Subscription, start Start) error {
	if _, known, err := SubscriptionOf(d, group, t.Topic); known || err != nil {
		return err
	}
	return Subscribe(d, group, t, start)
}

// Unsubscribe forgets a group's statement. It stays a reader while it has an offset in the topic.
func Unsubscribe(d *store.Draft, group, topic string) { d.Delete(subscriptionKey(group, topic)) }

// EachSubscription visits the applied subscriptions of a group.
func EachSubscription(s *store.Store, group string, visit func(topic string, s store.Subscription)) error {
	prefix := store.Subscriptions.Key().Text(group)
	return store.Subscriptions.Each(s, prefix, func(key state.Key, row store.Subscription) {
		topic, _ := key[len(prefix):].CutText()
		visit(topic, row)
	})
}

// isYoung counts a retry topic, since all of it is meant for its group.
func isYoung(d *store.Draft, topic *store.DraftTopic) bool {
	return d.Now()-topic.Created < youngTopic.Milliseconds() || strings.HasPrefix(topic.Name, naming.RetryPrefix)
}

// Delete removes all memory of what a group has read.
func Delete(d *store.Draft, group string) error {
	return errors.Join(d.DeletePrefix(store.Offsets.Key().Text(group)), d.DeletePrefix(store.Subscriptions.Key().Text(group)))
}
