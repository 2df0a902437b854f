package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type groupCommand struct {
	List    groupListCommand    `cmd:"" help:"List consumer groups with their lag."`
	Lag     groupLagCommand     `cmd:"" help:"Show how far behind a group is, in messages and in time."`
	Members groupMembersCommand `cmd:"" help:"Show who is online, with their subscriptions and queues."`
	Pause   groupPauseCommand   `cmd:"" help:"Give a group no more messages, until it is resumed."`
	Resume  groupResumeCommand  `cmd:"" help:"Let a paused group go on."`
	Reset   groupResetCommand   `cmd:"" help:"Move a group back or ahead in a topic, after a preview."`
	Skip    groupSkipCommand    `cmd:"" help:"Make the message that blocks a queue a dead letter, and move on."`
	Set     groupSetCommand     `cmd:"" help:"Set a group's retries and order, and create it if it is new."`
	Delete  groupDeleteCommand  `cmd:"" help:"Delete a group with its offsets, retries and dead letters."`
}

type groupArgument struct {
	Group string `arg:"" predictor:"group" help:"The consumer group's name."`
}

func (a *groupArgument) path(below ...string) string {
	return admin.Path(append([]string{"groups", a.Group}, below...)...)
}

type groupListCommand struct {
	Prefix string `arg:"" optional:"" help:"List only names that start with this."`
	clusterFlags
}

func (c *groupListCommand) Run(ctx context.Context, out *streams) error {
	groups := listing[admin.Group]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.Group, error] {
			return b.Groups(ctx, query)
		},
		query:    parameters("prefix", c.Prefix),
		compare:  func(a, b admin.Group) int { return cmp.Compare(a.Name, b.Name) },
		noun:     "groups",
		headings: []string{"GROUP", "BROKER", "STATE", "MEMBERS", "LAG", "DEAD", "RETRIES", "TOPICS"},
		row: func(g admin.Group) []any {
			retries := fmt.Sprint(g.MaxRetries)
			if len(g.RetryDelays) > 0 {
				retries += " " + glimpse(fmt.Sprint(g.RetryDelays))
			}
			return []any{g.Name, g.Broker, stateOf(g) + kindOf(g), g.Members, g.Lag, g.DeadLetters, retries, glimpse(cell(g.Topics))}
		},
	}
	return groups.show(ctx, &c.clusterFlags, out)
}

func stateOf(g admin.Group) string {
	switch {
	case !g.MayConsume:
		return "switched off"
	case g.Paused:
		return "paused"
	case g.Members == 0:
		return "offline"
	case g.Kafka.IsRebalancing():
		return "rebalancing"
	}
	return "online"
}

func kindOf(g admin.Group) string {
	switch {
	case g.Kafka != nil:
		return ", Kafka"
	case g.Ordered:
		return ", ordered"
	}
	return ""
}

type groupMembersCommand struct {
	groupArgument
	clusterFlags
}

func (c *groupMembersCommand) Run(ctx context.Context, out *streams) error {
	answers, err := askAll(ctx, &c.clusterFlags, func(b *adminclient.Client) (admin.MemberList, error) {
		return adminclient.Get[admin.MemberList](ctx, b, c.path("members"), nil)
	})
	rows, count := newTable("CLIENT", "ADDRESS", "BROKER", "TOPIC", "FILTER", "QUEUES"), 0
	for _, answer := range answers {
		for _, m := range answer.Value.Members {
			if count++; c.JSON {
				err = errors.Join(err, printJSON(out.stdout, m))
			}
			if len(m.Subscriptions) == 0 {
				rows.add(m.ClientID, m.Address, m.Broker, "", "", "")
			}
			for _, s := range m.Subscriptions {
				rows.add(m.ClientID, m.Address, m.Broker, s.Topic, glimpse(s.Filter), queuesOf(m, s))
			}
		}
	}
	switch {
	case c.JSON:
	case count > 0:
		err = errors.Join(rows.print(out.stdout), err)
	case err == nil:
		fmt.Fprintln(out.stderr, "No member is online.")
	}
	return err
}

func queuesOf(m admin.Member, s admin.Subscription) (words []string) {
	for _, queue := range s.Queues {
		words = append(words, fmt.Sprint(queue))
	}
	if m.Broadcast {
		words = append(words, "(broadcast)")
	}
	if m.Kafka != nil && m.Kafka.InstanceID != "" {
		words = append(words, "(static: "+m.Kafka.InstanceID+")")
	}
	if m.PerMessage {
		words = append(words, fmt.Sprintf("all (%d in flight)", m.InFlight))
	}
	return words
}

// groupSwitch reaches every broker group, also those that the group has yet to read from.
type groupSwitch struct {
	groupArgument
	clusterFlags
}

func (c *groupSwitch) turn(ctx context.Context, out *streams, action string) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	// A misspelt name must not pass for a group that was paused.
	known, err := adminclient.Everywhere(brokers, func(b *adminclient.Client) (admin.Group, error) {
		return adminclient.Get[admin.Group](ctx, b, c.path(), nil)
	})
	if len(known) == 0 {
		return err
	}
	return c.change(ctx, out, brokers, "group "+c.Group, http.MethodPost, c.path(action), nil)
}

type groupPauseCommand struct{ groupSwitch }

func (c *groupPauseCommand) Run(ctx context.Context, out *streams) error {
	return c.turn(ctx, out, "pause")
}

type groupResumeCommand struct{ groupSwitch }

func (c *groupResumeCommand) Run(ctx context.Context, out *streams) error {
	return c.turn(ctx, out, "resume")
}

type groupSetCommand struct {
	groupArgument
	MaxRetries    *int32           `placeholder:"N" help:"Retries before a message is a dead letter, unless the client names its own limit (16 at first)."`
	RetryDelays   []admin.Duration `xor:"delays" placeholder:"TIME" help:"The wait before each retry, such as 1s,10s,1m. The last one repeats."`
	DefaultDelays bool             `xor:"delays" help:"Return to the broker's delay levels."`
	Ordered       *bool            `negatable:"" help:"Give gRPC consumers each message group's messages one at a time, in order."`
	clusterFlags
}

func (c *groupSetCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	wish := admin.GroupChange{MaxRetries: c.MaxRetries, Ordered: c.Ordered}
	if len(c.RetryDelays) > 0 || c.DefaultDelays {
		wish.RetryDelays = new(append([]admin.Duration{}, c.RetryDelays...))
	}
	return c.change(ctx, out, brokers, "group "+c.Group, http.MethodPut, c.path(), wish)
}

type groupDeleteCommand struct {
	groupArgument
	consentFlag
	clusterFlags
}

func (c *groupDeleteCommand) Run(ctx context.Context, out *streams) error {
	_, found, err := survey[admin.Group](ctx, &c.clusterFlags, c.path(), nil)
	if err != nil {
		return err
	}
	var dead int64
	for _, answer := range found {
		if dead += answer.Value.DeadLetters; answer.Value.Members > 0 {
			return fmt.Errorf("group %s has %s online at %s; stop its consumers first", c.Group, plural(answer.Value.Members, "member"), answer.Broker)
		}
	}
	if err := c.confirm(ctx, out, "Delete group %s with its offsets, its retries and %s?", c.Group, plural(dead, "dead letter")); err != nil {
		return err
	}
	return c.change(ctx, out, adminclient.ClientsOf(found), "group "+c.Group, http.MethodDelete, c.path(), nil)
}
