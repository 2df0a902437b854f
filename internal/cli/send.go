package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
)

type sendCommand struct {
	topicArgument
	Body *string `arg:"" optional:"" help:"The message's body. Without it, messages are read from standard input."`

	Tag         string            `short:"t" placeholder:"T" help:"The tag, by which consumers filter."`
	Keys        []string          `name:"key" short:"k" sep:"none" placeholder:"K" help:"A key to find the message by. It may be given several times."`
	OrderingKey string            `placeholder:"K" help:"Messages that share it stay in order."`
	Properties  map[string]string `name:"property" short:"p" mapsep:"none" placeholder:"NAME=VALUE" help:"A property. It may be given several times."`
	Delay       admin.Duration    `xor:"when" placeholder:"TIME" help:"Deliver it after this long, such as 90s or 3d."`
	DelayLevel  uint8             `xor:"when" placeholder:"N" help:"Deliver it after the broker's Nth delay, as RocketMQ 4 needs."`
	At          moment            `xor:"when" placeholder:"TIME" help:"Deliver it at this time, written like '2030-01-31 08:00' and up to 40 days ahead."`

	Input string `enum:"auto,lines,jsonl,whole" default:"auto" placeholder:"FORM" help:"What standard input has: lines, jsonl (as consume --json writes), whole (one body), or auto to tell by the first line (${default})."`
	JSON  bool   `help:"Print a receipt in JSON for each message."`
	clientFlags
}

func (c *sendCommand) Validate() error {
	for name, value := range c.Properties {
		if value == "" {
			return fmt.Errorf("property %q has no value, which the protocol cannot carry", name)
		}
	}
	if c.Body != nil && c.Input != inputAuto {
		return errors.New("--input is about standard input, which is not read when there is a body")
	}
	return nil
}

type receipt struct {
	Line   int    `json:"line,omitempty"`
	ID     string `json:"id"`
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	Queue  int    `json:"queue"`
	// Offset is left out for a timed message, which has none yet.
	Offset   *int64 `json:"offset,omitempty"`
	OffsetID string `json:"offsetId"`
}

func (c *sendCommand) Run(ctx context.Context, out *streams) error {
	producer, err := c.connect(out)
	if err != nil {
		return err
	}
	defer producer.Close()
	if !c.At.at.IsZero() && c.At.at.Before(time.Now()) {
		fmt.Fprintf(out.stderr, "%s has passed, so delivery is at once.\n", cell(c.At.at))
	}
	if c.Body == nil {
		return c.sendInput(ctx, producer, out)
	}
	sent, err := producer.Send(ctx, c.message(draft{body: []byte(*c.Body)}))
	if err != nil {
		return err
	}
	r := c.receipt(0, sent)
	switch {
	case c.JSON:
		return printJSON(out.stdout, r)
	case r.Offset == nil:
		return printLine(out.stdout, "Sent %s to %s, as a timed message.", r.ID, r.Topic)
	}
	return printLine(out.stdout, "Sent %s to %s: %s, queue %d, offset %d.", r.ID, r.Topic, r.Broker, r.Queue, *r.Offset)
}

// message lets the flags take precedence.
func (c *sendCommand) message(d draft) client.Message {
	m := client.Message{
		Topic: c.Topic, Body: d.body, Tag: cmp.Or(c.Tag, d.Tag), Keys: c.Keys, OrderingKey: cmp.Or(c.OrderingKey, d.OrderingKey),
		Properties: c.Properties, Flag: d.Flag, Delay: time.Duration(c.Delay), DeliverAt: c.At.at, DelayLevel: int(c.DelayLevel),
	}
	if len(m.Keys) == 0 {
		m.Keys = d.Keys
	}
	if len(d.Properties) > 0 {
		maps.Copy(d.Properties, c.Properties)
		m.Properties = d.Properties
	}
	return m
}

func (c *sendCommand) receipt(line int, r client.Receipt) receipt {
	described := receipt{Line: line, ID: r.ID, Topic: c.Topic, Broker: r.Queue.Broker, Queue: r.Queue.ID, OffsetID: r.OffsetID}
	if c.Delay == 0 && c.DelayLevel == 0 && c.At.at.IsZero() {
		described.Offset = &r.Offset
	}
	return described
}
