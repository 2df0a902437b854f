package broker

import (
	"fmt"
	"slices"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
)

func (b *Broker) wouldCreate(need auth.Need) bool {
	switch {
	case need.Kind == auth.Topics && need.Action == auth.Publish:
		return b.config.AutoCreate && need.Name != b.replyTopic && b.store.Topic(need.Name) == nil && !slices.Contains(b.traceTopics(), need.Name)
	case need.Kind == auth.Groups && need.Action == auth.Subscribe:
		_, exists := b.store.Group(need.Name)
		return !exists
	}
	return false
}

// AllowAt returns the message at a position, if the caller has a right on its topic.
// The caller cannot tell a refusal from a position without a message.
func (b *Broker) AllowAt(c *auth.Caller, action auth.Action, position int64) (message.Stored, error) {
	if err := b.Allow(c); err != nil {
		return nil, err
	}
	m, err := b.existingAt(position)
	if err != nil {
		return nil, err
	}
	if m != nil {
		need := auth.OnTopic(action, string(m.Topic()))
		// Everyone publishes there, so that right says nothing of whose a message is.
		if action&auth.Publish != 0 && (auth.IsShared(need.Name) || need.Name == b.replyTopic) {
			need.Action = action&^auth.Publish | auth.Subscribe
		}
		if b.Sees(c, need) {
			return m, nil
		}
		b.Audit(c, auth.Refusal, fmt.Sprintf("%v: it may not %v, and asked by position", auth.ErrDenied, need.Judged()))
	}
	return nil, fmt.Errorf("%w at position %d: it has expired, its topic is deleted, or the id is from another broker or account", ErrNoMessage, position)
}
