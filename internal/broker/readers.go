package broker

import (
	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/naming"
)

// Readers returns the groups that have subscribed to a topic or committed in it, sorted.
func (b *Broker) Readers(topic string) ([]string, error) { return bookmark.Readers(b.store, topic) }

// Readership is Readers for all topics at once.
func (b *Broker) Readership() (map[string][]string, error) { return bookmark.Readership(b.store) }

// IsForApplications reports whether consumer groups are meant to read a topic as it fills.
func (b *Broker) IsForApplications(topic string) bool {
	return !naming.IsGroupTopic(topic) && topic != b.replyTopic && !naming.IsSharedTraceTopic(topic)
}
