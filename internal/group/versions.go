package group

import (
	"maps"

	"github.com/apogeemq/apogee/internal/filter"
)

// ClientID returns the id under which a connection is a member of a group.
func (r *Registry) ClientID(client Client, group string) (id string, isMember bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, c := r.find(client, group); c != nil && !c.guest {
		return c.ClientID, true
	}
	return "", false
}

// RenewVersion raises the version of a member's subscription, if that is all that has changed.
func (r *Registry) RenewVersion(client Client, group, topic string, canonical filter.Expression, version int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, c := r.find(client, group)
	if c == nil {
		return
	}
	if s, found := c.Subscriptions[topic]; found && s.Expression == canonical && s.Version < version {
		s.Version = version
		c.Subscriptions = maps.Clone(c.Subscriptions)
		c.Subscriptions[topic] = s
	}
}
