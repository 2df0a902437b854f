package broker

import "github.com/apogeemq/apogee/internal/filter"

// ClientID returns the id under which a connection is a member of a group.
func (b *Broker) ClientID(client Client, group string) (id string, isMember bool) {
	return b.members.ClientID(client, group)
}

// RenewVersions takes a member's word for the versions of its SQL subscriptions.
// Any other change needs a heartbeat.
func (b *Broker) RenewVersions(client Client, group string, topics []TopicSubscription) {
	for _, t := range topics {
		if t.Expression.Language != filter.Tags {
			b.members.RenewVersion(client, group, t.Topic, t.Expression.Canonical(), t.Version)
		}
	}
}
