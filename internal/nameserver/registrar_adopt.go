package nameserver

import (
	"context"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/nap"
)

const (
	adoptInterval = 10 * time.Second
	adoptedAtOnce = 64
)

// adoptLayouts has the group store the list of queues of each ordered topic that was
// made without one, as by mqadmin, so that the list outlasts the name servers.
func (r *Registrar) adoptLayouts(ctx context.Context) {
	for {
		if nap.For(ctx, adoptInterval) != nil {
			return
		}
		if !leads(r.Group.View()) {
			continue
		}
		for topic, layout := range r.agreedLayouts(ctx, r.someWithoutLayout()) {
			if err := r.Broker.AdoptLayout(topic, layout); err != nil {
				r.Log.Warn("cannot store an ordered topic's list of queues yet", "topic", topic, "error", err)
				break
			}
		}
	}
}

// someWithoutLayout relies on the random order of a map to give each topic its turn.
func (r *Registrar) someWithoutLayout() (topics []string) {
	for name, s := range *r.topics.Load() {
		if s.Ordered && s.Layout == "" && s.WriteQueues > 0 && len(topics) < adoptedAtOnce {
			topics = append(topics, name)
		}
	}
	return topics
}

// agreedLayouts leaves out a topic for which name servers give different lists, or none.
func (r *Registrar) agreedLayouts(ctx context.Context, topics []string) map[string]string {
	if len(topics) == 0 {
		return nil
	}
	answers, _ := askAll(ctx, r, func(c *caller.Conn) (map[string]string, error) {
		layouts := map[string]string{}
		for _, topic := range topics {
			route, err := routeAt(c, topic)
			if err != nil {
				return nil, err
			}
			layouts[topic] = route.Layout
		}
		return layouts, nil
	})
	agreed := map[string]string{}
	for _, topic := range topics {
		var given []string
		for _, layouts := range answers {
			if layouts[topic] != "" {
				given = append(given, layouts[topic])
			}
		}
		if given = slices.Compact(given); len(given) == 1 {
			agreed[topic] = given[0]
		}
	}
	return agreed
}
