package cli

import (
	"context"
	"iter"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type auditCommand struct {
	Kind    string `placeholder:"KIND" help:"List only this kind: change, export or refusal."`
	Account string `placeholder:"NAME" help:"List only what this account did."`
	From    past   `placeholder:"TIME" help:"Leave out what happened earlier: a date and time, or 10m for 10 minutes ago."`
	limitFlag
	clusterFlags
}

func (c *auditCommand) Run(ctx context.Context, out *streams) error {
	events := listing[admin.Event]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.Event, error] {
			return b.Audit(ctx, query)
		},
		query:   parameters("kind", c.Kind, "account", c.Account, "since", c.From.String()),
		compare: func(a, b admin.Event) int { return b.Time.Compare(a.Time) },
		limit:   c.Limit, noun: "events",
		headings: []string{"TIME", "BROKER", "KIND", "ACCOUNT", "FROM", "COUNT", "WHAT"},
		row: func(e admin.Event) []any {
			from, _ := e.From.MarshalText() // It never fails, and is empty for no address.
			return []any{e.Time, e.Broker, e.Kind, e.Account, string(from), e.Count, e.What}
		},
	}
	return events.show(ctx, &c.clusterFlags, out)
}
