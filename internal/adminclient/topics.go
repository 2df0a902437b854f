package adminclient

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
)

// CreateTopic makes a topic on those of the broker groups that are not being drained.
// If they are the whole cluster, an ordered topic gets its layout from them.
func CreateTopic(ctx context.Context, brokers []*Client, wholeCluster bool, topic string, queues int32, settings admin.TopicChange) ([]Answer[admin.Done], error) {
	if len(brokers) > 1 {
		if brokers = withoutDraining(ctx, brokers); len(brokers) == 0 {
			return nil, errors.New("every broker group is being drained; name one with --broker")
		}
	}
	path, wish := admin.Path("topics", topic), admin.NewTopic{Queues: &queues, TopicChange: settings}
	if settings.Orders() && wholeCluster {
		wish.Layout = map[string]int32{}
		for _, b := range brokers {
			wish.Layout[b.Broker] = queues
		}
	}
	// Those that have it go first: if their settings differ, the others must not get these.
	found, _ := GetAll[admin.Topic](ctx, brokers, path, nil) // A group that fails now fails again below.
	holders := ClientsOf(found)
	first, err := ChangeAll(ctx, holders, http.MethodPut, path, wish)
	if err != nil {
		return first, err
	}
	others := slices.DeleteFunc(slices.Clone(brokers), func(b *Client) bool { return slices.Contains(holders, b) })
	rest, err := ChangeAll(ctx, others, http.MethodPut, path, wish)
	return append(first, rest...), err
}

// withoutDraining keeps a group that does not answer, so that the change fails there and says so.
func withoutDraining(ctx context.Context, brokers []*Client) []*Client {
	answers, _ := GetAll[admin.Drain](ctx, brokers, "drain", nil)
	return slices.DeleteFunc(slices.Clone(brokers), func(b *Client) bool {
		return slices.ContainsFunc(answers, func(a Answer[admin.Drain]) bool { return a.Client == b && a.Value.Draining })
	})
}

// ChangeTopic changes a topic's settings on broker groups. It asks c for the topic's route.
func (c *Client) ChangeTopic(ctx context.Context, brokers []*Client, topic string, wish admin.TopicChange) ([]Answer[admin.Done], error) {
	path := admin.Path("topics", topic)
	// The list of queues would be incomplete without a group that is down.
	if found, err := GetAll[admin.Topic](ctx, brokers, path, nil); err != nil && (len(found) == 0 || wish.Orders()) {
		return nil, err
	}
	routes, err := Call[map[string]map[string]int32](ctx, c, http.MethodPost, "reshape/routes", admin.TopicNames{Topics: []string{topic}})
	if err != nil {
		return nil, err
	}
	route := routes[topic]
	if wish.Orders() {
		wish.Layout = route
	}
	return Everywhere(brokers, func(b *Client) (admin.Done, error) {
		done, err := Call[admin.Done](ctx, b, http.MethodPatch, path, wish)
		// A topic that was made on first use has a route to groups that have had no send yet.
		if queues := route[b.Broker]; errors.Is(err, broker.ErrNoTopic) && queues > 0 {
			return Call[admin.Done](ctx, b, http.MethodPut, path, admin.NewTopic{Queues: &queues, TopicChange: wish})
		}
		return done, err
	})
}
