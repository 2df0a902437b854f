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
		open:     func(b *admin.Client, query url.Values) iter.Seq2[admin.Topic, error] { return b.Topics(ctx, query) },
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
	answers, err := askAll(ctx, &c.clusterFlags, func(b *admin.Client) (admin.Topic, error) {
		return admin.Get[admin.Topic](ctx, b, c.path(), nil)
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
	wish := admin.NewTopic{Queues: &c.Queues, TopicChange: c.wish()}
	if c.orders() {
		wish.Layout = map[string]int32{}
		for _, b := range brokers {
			wish.Layout[b.Broker] = c.Queues
		}
	}
	return c.change(ctx, out, brokers, "topic "+c.Topic, http.MethodPut, c.path(), wish)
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
	wish := c.wish()
	if c.orders() {
		_, found, err := survey[admin.Topic](ctx, &c.clusterFlags, c.path(), nil)
		if err != nil {
			return err
		}
		wish.Layout = map[string]int32{}
		for _, answer := range found {
			wish.Layout[answer.Broker] = answer.Value.WriteQueues
		}
	}
	return c.change(ctx, out, brokers, "topic "+c.Topic, http.MethodPatch, c.path(), wish)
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
	return c.change(ctx, out, clientsOf(found), "topic "+c.Topic, http.MethodDelete, c.path(), nil)
}
