package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/message"
)

type consumeCommand struct {
	topicArgument
	Group    string  `short:"g" xor:"end" predictor:"group" placeholder:"G" help:"Read as a member of this group, and commit what is printed. Without it, nothing is committed."`
	From     place   `default:"start" placeholder:"start|end|TIME" help:"Where to begin (${default}): a date and time, or 10m for 10 minutes ago. A group goes on from its commits where it has any."`
	Count    *uint64 `short:"c" placeholder:"N" help:"Stop after this many messages."`
	UntilEnd bool    `short:"e" xor:"end" help:"Stop where the topic ends now."`
	Tag      string  `short:"t" xor:"filter" placeholder:"'A || B'" help:"Read only messages with one of these tags."`
	SQL      string  `xor:"filter" placeholder:"CONDITION" help:"Read only messages whose properties meet this, such as 'total > 100'."`
	JSON     bool    `help:"Print each message whole, as a line of JSON that send reads."`
	clientFlags
}

func (c *consumeCommand) Validate() error {
	if c.Count != nil && *c.Count == 0 {
		return errors.New("--count must be 1 or more; leave it out to read on and on")
	}
	return nil
}

func (c *consumeCommand) Run(ctx context.Context, out *streams) error {
	connection, err := c.connect(out)
	if err != nil {
		return err
	}
	defer connection.Close()
	p, read := &printer{consumeCommand: c, out: out}, c.readAlone
	if c.Group != "" {
		read = c.readAsMember
	}
	if c.UntilEnd && !isTerminal(out.stdout) {
		p.progress = out.progress()
		defer p.progress.clear()
	}
	err = read(ctx, connection, p)
	// An interruption is how an endless read ends, and a failure for any other.
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		if err = nil; c.Count != nil || c.UntilEnd {
			err = fmt.Errorf("%w after %s", errInterrupted, plural(int64(p.printed), "message"))
		}
	}
	// A broker that creates topics on first use has a route for a misspelt name too.
	if err == nil && c.UntilEnd && p.printed == 0 && p.unreadable == 0 {
		fmt.Fprintln(out.stderr, "There are no such messages; apogee topic list shows which topics have any.")
	}
	if p.unreadable > 0 {
		err = errors.Join(err, fmt.Errorf("left out %s that cannot be uncompressed; apogee message list --json shows such bodies as they are stored", plural(p.unreadable, "message")))
	}
	return err
}

func (c *consumeCommand) subscriptions() []client.Subscription {
	return []client.Subscription{{Topic: c.Topic, Tags: c.Tag, SQL: c.SQL}}
}

func (c *consumeCommand) start() client.Start {
	switch c.From.end {
	case atStart:
		return client.FromStart()
	case atEnd:
		return client.FromEnd()
	}
	return client.FromTime(c.From.at)
}

func (c *consumeCommand) readAlone(ctx context.Context, connection *client.Client, p *printer) error {
	reader, err := connection.NewReader(ctx, client.ReaderConfig{Subscriptions: c.subscriptions(), Start: c.start(), StopAtEnd: c.UntilEnd})
	if err != nil {
		return err
	}
	for !p.done() {
		d, err := reader.Read(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, client.ErrUnreadable):
			p.unreadable++
			p.out.complain(err)
			continue
		case err != nil:
			return err
		}
		if err := p.print(d); err != nil {
			return err
		}
	}
	return nil
}

// readAsMember has one worker, which is paused at the last message, so that nothing
// is committed that was not printed.
func (c *consumeCommand) readAsMember(ctx context.Context, connection *client.Client, p *printer) error {
	const closePatience = 30 * time.Second
	var member *client.Consumer
	joined, ended := make(chan struct{}), make(chan error, 1)
	config := client.ConsumerConfig{Group: c.Group, Subscriptions: c.subscriptions(), Start: c.start(), Workers: 1, Timeout: 365 * 24 * time.Hour}
	member, err := connection.Consume(ctx, config, func(_ context.Context, d *client.Delivery) error {
		<-joined
		err := p.print(d)
		if err != nil || p.done() {
			member.Pause()
			ended <- err
		}
		if err != nil {
			return client.Suspend(closePatience, err) // It stays where it is, and loses no retry.
		}
		return nil
	})
	if err != nil {
		return err
	}
	close(joined)
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = ctx.Err()
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closePatience)
	defer cancel()
	if closeErr := member.Close(closing); closeErr != nil {
		return fmt.Errorf("the last commit failed, so some messages will come again: %w", closeErr)
	}
	return err
}

// printer is used by one goroutine at a time.
type printer struct {
	*consumeCommand
	out        *streams
	progress   *progress
	printed    uint64
	unreadable int
}

func (p *printer) done() bool { return p.Count != nil && p.printed >= *p.Count }

func (p *printer) print(d *client.Delivery) error {
	var err error
	if p.JSON {
		err = printJSON(p.out.stdout, describeDelivery(d))
	} else {
		err = printLine(p.out.stdout, "%s", d.Body)
	}
	if p.printed++; p.progress != nil {
		p.progress.report("read %d", p.printed)
	}
	return err
}

func describeDelivery(d *client.Delivery) admin.Message {
	_, position, _ := message.ParseID(d.OffsetID()) // The client has made it.
	m := admin.Message{
		ID: d.ID, Topic: d.Topic, Broker: d.Queue.Broker, Queue: int32(d.Queue.ID), Offset: d.Offset, Position: position,
		Born: admin.TimeOf(d.BornAt.UnixMilli()), BornHost: d.BornHost.String(), Stored: admin.TimeOf(d.StoredAt.UnixMilli()), Retries: int32(d.Retries),
	}
	for name, value := range d.AllProperties() {
		m.SetProperty(name, value)
	}
	m.Flag = d.Flag
	m.SetBody(d.Body)
	return m
}
