package cli

import (
	"context"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/reshape"
)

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
