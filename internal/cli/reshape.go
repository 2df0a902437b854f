package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/reshape"
)

// reshapeFlags are for a command that moves a topic's keys.
type reshapeFlags struct {
	serverFlags
	consentFlag
	IgnoreGroup []string      `placeholder:"GROUP" help:"Do not wait for this consumer group, which may then miss messages or get them out of order."`
	IgnoreTopic []string      `placeholder:"TOPIC" help:"Do not wait for this topic's messages at all."`
	Without     []string      `placeholder:"NAME" help:"Give up the queues of a broker group that is lost for good."`
	Wait        time.Duration `default:"${patience}" placeholder:"TIME" help:"How long to wait for consumers while sends go on (${default})."`
	PauseWait   time.Duration `default:"${pausePatience}" placeholder:"TIME" help:"How long to wait for consumers while an ordered topic refuses sends (${default})."`
	RouteLife   time.Duration `default:"${routeLife}" placeholder:"TIME" help:"The longest that any client keeps a route (${default}). Too short a time breaks order."`
}

func (f *reshapeFlags) reshape(ctx context.Context, out *streams, work func(*reshape.Cluster) error) error {
	entry := f.client()
	groups, err := entry.Brokers(ctx)
	if err != nil {
		return err
	}
	p := out.progress()
	defer p.clear()
	return work(&reshape.Cluster{
		Entry: entry, Groups: groups, Without: f.Without, IgnoreGroups: f.IgnoreGroup, IgnoreTopics: f.IgnoreTopic,
		RouteLife: f.RouteLife, Patience: f.Wait, PausePatience: f.PauseWait, Report: p.report,
		Confirm: func(question string) error { return f.confirm(ctx, out, "%s", question) },
	})
}

type topicResizeCommand struct {
	Topic   string   `arg:"" help:"The topic."`
	Queues  int32    `required:"" placeholder:"N" help:"The number of queues on each broker group."`
	On      []string `placeholder:"NAME" help:"The broker groups that should have it (those that do now)."`
	Ordered bool     `help:"Make the topic ordered, if it is not."`
	reshapeFlags
}

func (c *topicResizeCommand) Validate() error {
	if c.Queues < 1 || c.Queues > broker.MaxQueuesPerTopic {
		return fmt.Errorf("--queues must be 1 to %d", broker.MaxQueuesPerTopic)
	}
	return nil
}

func (c *topicResizeCommand) Run(ctx context.Context, out *streams) error {
	var queues map[string]int32
	err := c.reshape(ctx, out, func(cluster *reshape.Cluster) (err error) {
		queues, err = cluster.Resize(ctx, reshape.Wish{Topic: c.Topic, Queues: c.Queues, On: c.On, Ordered: c.Ordered})
		return err
	})
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(out.stdout, map[string]any{"topic": c.Topic, "queues": queues})
	}
	return printLine(out.stdout, "Topic %s now has the queues %s.", c.Topic, broker.Layout(queues))
}
