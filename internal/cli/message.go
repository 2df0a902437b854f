package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/message"
)

type messageCommand struct {
	Get  messageGetCommand  `cmd:"" help:"Show the message with an id, whole."`
	Find messageFindCommand `cmd:"" help:"List the messages with a key, newest first."`
	List messageListCommand `cmd:"" help:"List a topic's messages by time, oldest first."`
}

func oldestFirst(a, b admin.Message) int { return a.Stored.Compare(b.Stored) }

func newestFirst(a, b admin.Message) int { return b.Stored.Compare(a.Stored) }

func messageListing(ctx context.Context, topic string, limit uint, query url.Values) *listing[admin.Message] {
	return &listing[admin.Message]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.Message, error] {
			return b.Messages(ctx, topic, query)
		},
		query: query, compare: oldestFirst, limit: limit, noun: "messages",
		headings: []string{"STORED", "ID", "BROKER", "QUEUE", "OFFSET", "TAG", "KEYS", "BODY"},
		row: func(m admin.Message) []any {
			return []any{m.Stored, glimpse(m.ID), m.Broker, m.Queue, offsetOf(m), glimpse(m.Tag), glimpse(cell(m.Keys)), glimpseOfBody(m)}
		},
	}
}

func offsetOf(m admin.Message) any {
	if m.Offset < 0 {
		return "held"
	}
	return m.Offset
}

func glimpseOfBody(m admin.Message) string {
	if m.BodyEncoding != "" {
		return glimpse(m.BodyEncoding + ":" + m.Body)
	}
	return glimpse(m.Body)
}

type messageListCommand struct {
	topicArgument
	Queue *uint16 `placeholder:"N" help:"List only this queue."`
	rangeFlags
	limitFlag
	clusterFlags
}

func (c *messageListCommand) Run(ctx context.Context, out *streams) error {
	query := parameters("since", c.From.String(), "before", c.Until.String())
	if c.Queue != nil {
		query.Set("queue", fmt.Sprint(*c.Queue))
	}
	return messageListing(ctx, c.Topic, c.Limit, query).show(ctx, &c.clusterFlags, out)
}

type messageFindCommand struct {
	topicArgument
	Key string `arg:"" help:"One of the keys that the producer gave it."`
	rangeFlags
	limitFlag
	clusterFlags
}

func (c *messageFindCommand) Run(ctx context.Context, out *streams) error {
	query := parameters("since", c.From.String(), "before", c.Until.String())
	query.Set("key", c.Key)
	messages := messageListing(ctx, c.Topic, c.Limit, query)
	messages.compare = newestFirst
	count, err := messages.print(ctx, &c.clusterFlags, out)
	if count == 0 && err == nil {
		return fmt.Errorf("no message that topic %s keeps has the key %q", c.Topic, c.Key)
	}
	return err
}

type messageGetCommand struct {
	topicArgument
	ID string `arg:"" help:"The message's id, or its offset id."`
	clusterFlags
}

// maxCopies bounds the messages shown for one id, which a producer may use again and again.
const maxCopies = 16

func (c *messageGetCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	var found []admin.Message
	open := func(b *adminclient.Client) iter.Seq2[admin.Message, error] {
		return b.Messages(ctx, c.Topic, url.Values{"id": {c.ID}})
	}
	err = adminclient.Merge(brokers, open, newestFirst, func(m admin.Message) bool {
		found = append(found, m)
		return len(found) < maxCopies
	})
	if len(found) == 0 {
		found = c.byOffsetID(ctx, brokers)
	}
	if len(found) == 0 && err == nil {
		return fmt.Errorf("no message that topic %s keeps has the id %q", c.Topic, c.ID)
	}
	if len(found) == maxCopies {
		fmt.Fprintf(out.stderr, "These are the newest %d with that id; apogee message find lists all.\n", maxCopies)
	}
	for i, m := range found {
		if c.JSON {
			err = errors.Join(err, printJSON(out.stdout, m))
			continue
		}
		if i > 0 {
			fmt.Fprintln(out.stdout)
		}
		err = errors.Join(err, printMessage(out, m))
	}
	return err
}

// byOffsetID reads the id as an address and a position. Both kinds of id look alike,
// so its errors mean nothing.
func (c *messageGetCommand) byOffsetID(ctx context.Context, brokers []*adminclient.Client) (found []admin.Message) {
	host, position, valid := message.ParseID(c.ID)
	if !valid {
		return nil
	}
	answers, _ := adminclient.GetAll[admin.Message](ctx, adminclient.HoldersOf(host, brokers), admin.Path("messages", strconv.FormatInt(position, 10)), nil)
	for _, answer := range answers {
		if answer.Value.Topic == c.Topic {
			found = append(found, answer.Value)
		}
	}
	return found
}

func printMessage(out *streams, m admin.Message) error {
	fields, body := newTable(), newTable()
	fields.add("Id", m.ID)
	fields.add("Place", fmt.Sprintf("topic %s, %s, queue %d, offset %v, position %d", m.Topic, m.Broker, m.Queue, offsetOf(m), m.Position))
	fields.add("Sent", cell(m.Born)+" from "+m.BornHost)
	fields.add("Stored", m.Stored)
	fields.add("Tag", m.Tag)
	fields.add("Keys", m.Keys)
	for _, optional := range []struct {
		name  string
		value string
	}{{"Ordering key", m.OrderingKey}, {"Flag", unlessZero(m.Flag)}, {"Retries", unlessZero(m.Retries)}, {"Body encoding", m.BodyEncoding}, {"Body error", m.BodyError}} {
		if optional.value != "" {
			fields.add(optional.name, optional.value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		fields.add("Property", name+"="+m.Properties[name])
	}
	for _, p := range m.BinaryProperties {
		fields.add("Property", string(p.Name)+"="+string(p.Value))
	}
	for _, name := range slices.Sorted(maps.Keys(m.System)) {
		fields.add("System", name+"="+m.System[name])
	}
	for line := range strings.Lines(m.Body) {
		body.rows = append(body.rows, []string{printable(strings.TrimSuffix(line, "\n"))})
	}
	return printTables(out.stdout, fields, body)
}

func unlessZero(n int32) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}
