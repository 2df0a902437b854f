package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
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
	Wait        time.Duration `default:"10m" placeholder:"TIME" help:"How long to wait for consumers while sends go on (${default})."`
	PauseWait   time.Duration `default:"30s" placeholder:"TIME" help:"How long to wait for consumers while an ordered topic refuses sends (${default})."`
	RouteLife   time.Duration `default:"40s" placeholder:"TIME" help:"The longest that any client keeps a route (${default}). Too short a time breaks order."`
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

type brokerCommand struct {
	List  brokerListCommand  `cmd:"" help:"List the broker groups of the cluster."`
	Drain brokerDrainCommand `cmd:"" help:"Move sends away from a broker group, in order, and wait until it can be stopped."`
}

type brokerListCommand struct{ serverFlags }

func (c *brokerListCommand) Run(ctx context.Context, out *streams) error {
	list, err := adminclient.Get[admin.BrokerList](ctx, c.client(), "brokers", nil)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out.stdout, list)
	}
	t := newTable("NAME", "UP", "ADDRESSES", "HTTP")
	for _, g := range list.Brokers {
		t.add(g.Name, g.Self || len(g.Remoting) > 0, g.Remoting, g.HTTP)
	}
	return t.print(out.stdout)
}

type brokerDrainCommand struct {
	Name string `arg:"" help:"The broker group."`
	Undo bool   `help:"Let it take sends again. Ordered topics stay where they were moved."`
	reshapeFlags
}

func (c *brokerDrainCommand) Run(ctx context.Context, out *streams) error {
	work, result := (*reshape.Cluster).Drain, "is drained, and can be stopped"
	if c.Undo {
		work, result = (*reshape.Cluster).Undrain, "takes sends again"
	}
	err := c.reshape(ctx, out, func(cluster *reshape.Cluster) error { return work(cluster, ctx, c.Name) })
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(out.stdout, map[string]any{"broker": c.Name, "drained": !c.Undo})
	}
	return printLine(out.stdout, "%s %s.", c.Name, result)
}
