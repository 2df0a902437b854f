package admin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/apogeemq/apogee/internal/broker"
)

// GetAll asks several broker groups the same, and answers as Everywhere does.
func GetAll[T any](ctx context.Context, brokers []*Client, path string, query url.Values) ([]Answer[T], error) {
	return Everywhere(brokers, func(c *Client) (T, error) { return Get[T](ctx, c, path, query) })
}

// ChangeAll makes the same change on several broker groups.
func ChangeAll(ctx context.Context, brokers []*Client, method, path string, body any) ([]Answer[Done], error) {
	return Everywhere(brokers, func(c *Client) (Done, error) { return Call[Done](ctx, c, method, path, body) })
}

// ClientsOf returns those who have answered.
func ClientsOf[T any](answers []Answer[T]) []*Client {
	clients := make([]*Client, len(answers))
	for i, answer := range answers {
		clients[i] = answer.Client
	}
	return clients
}

func (c *TopicChange) orders() bool { return c.Ordered != nil && *c.Ordered }

// CreateTopic makes a topic on those of the broker groups that are not being drained.
// If they are the whole cluster, an ordered topic gets its layout from them.
func CreateTopic(ctx context.Context, brokers []*Client, wholeCluster bool, topic string, queues int32, settings TopicChange) ([]Answer[Done], error) {
	if len(brokers) > 1 {
		if brokers = withoutDraining(ctx, brokers); len(brokers) == 0 {
			return nil, errors.New("every broker group is being drained; name one with --broker")
		}
	}
	path, wish := Path("topics", topic), NewTopic{Queues: &queues, TopicChange: settings}
	if settings.orders() && wholeCluster {
		wish.Layout = map[string]int32{}
		for _, b := range brokers {
			wish.Layout[b.Broker] = queues
		}
	}
	// Those that have it go first: if their settings differ, the others must not get these.
	found, _ := GetAll[Topic](ctx, brokers, path, nil) // A group that fails now fails again below.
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
	answers, _ := GetAll[Drain](ctx, brokers, "drain", nil)
	return slices.DeleteFunc(slices.Clone(brokers), func(b *Client) bool {
		return slices.ContainsFunc(answers, func(a Answer[Drain]) bool { return a.Client == b && a.Value.Draining })
	})
}

// ChangeTopic changes a topic's settings on broker groups. It asks c for the topic's route.
func (c *Client) ChangeTopic(ctx context.Context, brokers []*Client, topic string, wish TopicChange) ([]Answer[Done], error) {
	path := Path("topics", topic)
	// The list of queues would be incomplete without a group that is down.
	if found, err := GetAll[Topic](ctx, brokers, path, nil); err != nil && (len(found) == 0 || wish.orders()) {
		return nil, err
	}
	routes, err := Call[map[string]map[string]int32](ctx, c, http.MethodPost, "reshape/routes", TopicNames{Topics: []string{topic}})
	if err != nil {
		return nil, err
	}
	route := routes[topic]
	if wish.orders() {
		wish.Layout = route
	}
	return Everywhere(brokers, func(b *Client) (Done, error) {
		done, err := Call[Done](ctx, b, http.MethodPatch, path, wish)
		// A topic that was made on first use has a route to groups that have had no send yet.
		if queues := route[b.Broker]; errors.Is(err, broker.ErrNoTopic) && queues > 0 {
			return Call[Done](ctx, b, http.MethodPut, path, NewTopic{Queues: &queues, TopicChange: wish})
		}
		return done, err
	})
}
