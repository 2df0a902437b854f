package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type topicCommand struct {
	List   topicListCommand   `cmd:"" help:"List topics."`
	Show   topicShowCommand   `cmd:"" help:"Show a topic's settings, queues and readers."`
	Create topicCreateCommand `cmd:"" help:"Create a topic on every broker group."`
	Update topicUpdateCommand `cmd:"" help:"Change a topic's settings."`
	Resize topicResizeCommand `cmd:"" help:"Change a topic's queues, without hiding or reordering messages."`
	Delete topicDeleteCommand `cmd:"" help:"Delete a topic with its messages and offsets."`
}

type topicArgument struct {
	Topic string `arg:"" predictor:"topic" help:"The topic's name."`
}

func (a *topicArgument) path() string { return admin.Path("topics", a.Topic) }

type topicListCommand struct {
	Prefix string `arg:"" optional:"" help:"List only names that start with this."`
	All    bool   `help:"Also list the groups' retry and dead-letter topics."`
	clusterFlags
}

func (c *topicListCommand) Run(ctx context.Context, out *streams) error {
	topics := listing[admin.Topic]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.Topic, error] {
			return b.Topics(ctx, query)
		},
		query:    parameters("prefix", c.Prefix, "all", strconv.FormatBool(c.All)),
		compare:  func(a, b admin.Topic) int { return cmp.Compare(a.Name, b.Name) },
		noun:     "topics",
		headings: topicHeadings,
		row:      topicRow,
	}
	return topics.show(ctx, &c.clusterFlags, out)
}

var topicHeadings = []string{"TOPIC", "BROKER", "QUEUES", "MESSAGES", "SETTINGS"}

func topicRow(t admin.Topic) []any {
	queues := fmt.Sprint(t.ReadQueues)
	if t.WriteQueues != t.ReadQueues {
		queues = fmt.Sprintf("%d read, %d written", t.ReadQueues, t.WriteQueues)
	}
	var settings []string
	if !t.Readable {
		settings = append(settings, "no-readable")
	}
	if !t.Writable {
		settings = append(settings, "no-writable")
	}
	if t.Ordered {
		settings = append(settings, "ordered")
	}
	if t.Dedup.Property != "" {
		settings = append(settings, fmt.Sprintf("dedup by %s for %v (%s, %d refused)", t.Dedup.Property, t.Dedup.Window, plural(t.Duplicates, "duplicate"), t.Conflicts))
	}
	return []any{t.Name, t.Broker, queues, t.Messages, settings}
}

type topicShowCommand struct {
	topicArgument
	clusterFlags
}

func (c *topicShowCommand) Run(ctx context.Context, out *streams) error {
	answers, err := askAll(ctx, &c.clusterFlags, func(b *adminclient.Client) (admin.Topic, error) {
		return adminclient.Get[admin.Topic](ctx, b, c.path(), nil)
	})
	if c.JSON || len(answers) == 0 {
		return errors.Join(printAll(out, answers), err)
	}
	summary, queues, readers := newTable(topicHeadings...), newTable("BROKER", "QUEUE", "FIRST", "NEXT", "NEWEST"), newTable()
	var groups []string
	for _, answer := range answers {
		t := answer.Value
		summary.add(topicRow(t)...)
		for _, q := range t.Queues {
			queues.add(t.Broker, q.Queue, q.Min, q.Max, q.Newest)
		}
		groups = append(groups, t.Groups...)
	}
	slices.Sort(groups)
	readers.add("Read by", slices.Compact(groups))
	return errors.Join(printTables(out.stdout, summary, queues, readers), err)
}

type topicDeleteCommand struct {
	topicArgument
	consentFlag
	clusterFlags
}

func (c *topicDeleteCommand) Run(ctx context.Context, out *streams) error {
	_, found, err := survey[admin.Topic](ctx, &c.clusterFlags, c.path(), nil)
	if err != nil {
		return err
	}
	var messages int64
	for _, answer := range found {
		messages += answer.Value.Messages
	}
	if err := c.confirm(ctx, out, "Delete topic %s with its %s, and its timers and transactions?", c.Topic, plural(messages, "message")); err != nil {
		return err
	}
	return c.change(ctx, out, adminclient.ClientsOf(found), "topic "+c.Topic, http.MethodDelete, c.path(), nil)
}
