package broker

import (
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/journey"
	"github.com/apogeemq/apogee/internal/trace"
)

// Journeys returns what answers "where is my message?".
func (b *Broker) Journeys() *journey.Finder {
	return &journey.Finder{Name: b.Name(), Store: b.store, Guard: b.Guard, History: b.history, Groups: b, Clock: b.config.Clock}
}

// SaveHistory logs what is only in memory. It is for a leader that is about to stop.
func (b *Broker) SaveHistory() { b.history.Save() }

// Presence implements journey.Groups.
func (b *Broker) Presence(name string) trace.Standing {
	members := b.members.Report(name).Members
	return trace.Standing{
		Group: name, Paused: b.groupConfig(name).Paused, Offline: b.MemberCount(name) == 0,
		Broadcast: slices.ContainsFunc(members, func(m group.MemberReport) bool { return m.Broadcast }),
	}
}

// Bookmark implements journey.Groups.
func (b *Broker) Bookmark(name, topic string, topicID uint32, queue int32) (mark journey.Bookmark, err error) {
	subscription, _, err := bookmark.SubscriptionOf(b.store, name, topic)
	if err != nil {
		return mark, err
	}
	mark.Since, mark.SkipsOlder, mark.Untold = subscription.Since, bookmark.Start(subscription.Start) == bookmark.StartLast, b.kafka.IsUntold(name, topic, queue)
	mark.First, _ = b.MinOffset(topic, queue) // A topic that is gone has nothing older.
	mark.Offset, mark.Committed, err = bookmark.Committed(b.store, name, topicID, queue)
	if err == nil && !mark.Committed && mark.SkipsOlder {
		mark.Offset, err = b.OffsetAt(topic, queue, mark.Since)
	}
	return mark, err
}

// Who names a caller as a message's journey shows it.
func (b *Broker) Who(c *auth.Caller) string {
	return strings.TrimPrefix(b.Accounts().NameOf(c)+" from "+c.Address().String(), " from ")
}
