package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
)

type topicSettings struct {
	Readable *bool `negatable:"" help:"Let consumers read it (on at first)."`
	Writable *bool `negatable:"" help:"Let producers send to it (on at first)."`
	Ordered  *bool `negatable:"" help:"Keep its list of queues while a broker group is down, so that no key moves."`

	DedupKey    string         `and:"dedup" xor:"dedup" placeholder:"PROPERTY" help:"Store one message for each value of this property."`
	DedupWindow admin.Duration `and:"dedup" placeholder:"TIME" help:"How long such a value is remembered, such as 10m or 7d."`
	NoDedup     bool           `xor:"dedup" help:"Store every message again."`
}

func (s *topicSettings) wish() admin.TopicChange {
	wish := admin.TopicChange{Readable: s.Readable, Writable: s.Writable, Ordered: s.Ordered}
	if s.DedupKey != "" || s.DedupWindow != 0 || s.NoDedup {
		wish.Dedup = &admin.Dedup{Property: s.DedupKey, Window: s.DedupWindow}
	}
	return wish
}

// orders reports whether the topic is to become ordered.
func (s *topicSettings) orders() bool { return s.Ordered != nil && *s.Ordered }

// holders returns those of the broker groups that have a topic.
func (a *topicArgument) holders(ctx context.Context, brokers []*admin.Client) ([]*admin.Client, error) {
	found, err := admin.Everywhere(brokers, func(b *admin.Client) (admin.Topic, error) {
		return admin.Get[admin.Topic](ctx, b, a.path(), nil)
	})
	return clientsOf(found), err
}

type topicCreateCommand struct {
	topicArgument
	Queues int32 `default:"4" placeholder:"N" help:"Queues on each broker group (${default})."`
	topicSettings
	clusterFlags
}

func (c *topicCreateCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	if len(brokers) > 1 {
		if brokers = withoutDraining(ctx, brokers); len(brokers) == 0 {
			return errors.New("every broker group is being drained; name one with --broker")
		}
	}
	wish := admin.NewTopic{Queues: &c.Queues, TopicChange: c.wish()}
	if c.orders() && c.Broker == "" {
		wish.Layout = map[string]int32{}
		for _, b := range brokers {
			wish.Layout[b.Broker] = c.Queues
		}
	}
	// Those that have it go first: if their settings differ, the others must not get these.
	holders, _ := c.holders(ctx, brokers) // A group that fails now fails again below.
	if err := c.change(ctx, out, holders, "topic "+c.Topic, http.MethodPut, c.path(), wish); err != nil {
		return err
	}
	others := slices.DeleteFunc(brokers, func(b *admin.Client) bool { return slices.Contains(holders, b) })
	return c.change(ctx, out, others, "topic "+c.Topic, http.MethodPut, c.path(), wish)
}

// withoutDraining keeps a group that does not answer, so that the change fails there and says so.
func withoutDraining(ctx context.Context, brokers []*admin.Client) []*admin.Client {
	answers, _ := admin.Everywhere(brokers, func(b *admin.Client) (admin.Drain, error) {
		return admin.Get[admin.Drain](ctx, b, "drain", nil)
	})
	return slices.DeleteFunc(brokers, func(b *admin.Client) bool {
		return slices.ContainsFunc(answers, func(a admin.Answer[admin.Drain]) bool { return a.Client == b && a.Value.Draining })
	})
}

type topicUpdateCommand struct {
	topicArgument
	topicSettings
	clusterFlags
}

func (c *topicUpdateCommand) Validate() error {
	if c.topicSettings == (topicSettings{}) {
		return errors.New("name a setting to change")
	}
	if c.orders() && c.Broker != "" {
		return errors.New("an ordered topic has one list of queues in the whole cluster; leave out --broker")
	}
	return nil
}

func (c *topicUpdateCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	// The list of queues would be incomplete without a group that is down.
	if holders, err := c.holders(ctx, brokers); err != nil && (len(holders) == 0 || c.orders()) {
		return err
	}
	routes, err := admin.Call[map[string]map[string]int32](ctx, c.client(), http.MethodPost, "reshape/routes", admin.TopicNames{Topics: []string{c.Topic}})
	if err != nil {
		return err
	}
	wish, route := c.wish(), routes[c.Topic]
	if c.orders() {
		wish.Layout = route
	}
	answers, err := admin.Everywhere(brokers, func(b *admin.Client) (admin.Done, error) {
		done, err := admin.Call[admin.Done](ctx, b, http.MethodPatch, c.path(), wish)
		// A topic that was made on first use has a route to groups that have had no send yet.
		if queues := route[b.Broker]; errors.Is(err, broker.ErrNoTopic) && queues > 0 {
			return admin.Call[admin.Done](ctx, b, http.MethodPut, c.path(), admin.NewTopic{Queues: &queues, TopicChange: wish})
		}
		return done, err
	})
	return errors.Join(c.printResults(out, "topic "+c.Topic, answers), err)
}
