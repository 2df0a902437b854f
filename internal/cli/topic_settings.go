package cli

import (
	"context"
	"errors"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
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
	answers, err := adminclient.CreateTopic(ctx, brokers, c.Broker == "", c.Topic, c.Queues, c.wish())
	return errors.Join(c.printResults(out, "topic "+c.Topic, answers), err)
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
	if c.wish().Orders() && c.Broker != "" {
		return errors.New("an ordered topic has one list of queues in the whole cluster; leave out --broker")
	}
	return nil
}

func (c *topicUpdateCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	answers, err := c.client().ChangeTopic(ctx, brokers, c.Topic, c.wish())
	return errors.Join(c.printResults(out, "topic "+c.Topic, answers), err)
}
