package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/bench"
)

// clientFlags are for a command that is an ordinary client.
type clientFlags struct {
	NameServer string `name:"nameserver" short:"n" default:"127.0.0.1:9876" env:"NAMESRV_ADDR" placeholder:"HOST:PORT" help:"A name server of Apogee or RocketMQ, or several with commas (${default})."`
	connectionFlags
}

// connectionFlags are what a Remoting port may demand.
type connectionFlags struct {
	credentialFlags
	tlsFlags
}

func (f *connectionFlags) access() (bench.Access, error) {
	// A client would take a missing file for a server that is down, and keep trying.
	if _, err := dialingKeeper(f.security(false)); err != nil {
		return bench.Access{}, err
	}
	access := bench.Access{Dial: f.dial(false)}
	key, err := f.key()
	if key != nil {
		access.AccessKey, access.SecretKey = key.ID, string(key.Secret)
	}
	return access, err
}

func (f *clientFlags) connect(out *streams) (*client.Client, error) {
	access, err := f.access()
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(out.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return client.New(f.NameServer, client.WithLogger(log), client.WithDialer(access.Dial), client.WithCredentials(access.AccessKey, access.SecretKey))
}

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

// requestProperties are reserved for request and reply. Apache's Go client lets an
// application use them as its own, so a copy must not lack them in silence.
var requestProperties = []string{"CORRELATION_ID", "MSG_TYPE", "TTL"}

// tally is how the sends of an input have gone. The client runs one callback at a time.
type tally struct {
	stored, failed, inDoubt int
	firstLine               int
	firstErr                error
}

func (t *tally) fail(line int, err error) {
	if errors.Is(err, client.ErrInDoubt) {
		t.inDoubt++
	}
	if t.failed++; t.firstErr == nil || line < t.firstLine {
		t.firstLine, t.firstErr = line, fmt.Errorf("line %d: %w", line, err)
	}
}

func (c *sendCommand) sendInput(ctx context.Context, producer *client.Client, out *streams) error {
	if isTerminal(out.stdin) {
		fmt.Fprintln(out.stderr, "Type one message on each line, and end with Ctrl-D.")
	}
	// Sends that have to wait for a route or a connection overtake each other.
	_ = producer.Connect(ctx, c.Topic) // They also retry what fails here, and report it.
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	var sends tally
	var printErr error
	progress := out.progress()
	quiet := isTerminal(out.stdin) || c.JSON && isTerminal(out.stdout)
	leftOut := map[string]int{}
	inputErr := eachDraft(reading, out, c.Input, func(d draft) error {
		for _, name := range requestProperties {
			if d.system[name] != "" {
				leftOut[name]++
			}
		}
		return producer.SendAsync(reading, c.message(d), func(r client.Receipt, err error) {
			if err != nil {
				sends.fail(d.line, err)
				stopReading()
				return
			}
			if sends.stored++; !quiet {
				progress.report("sent %d", sends.stored)
			}
			if c.JSON && printErr == nil {
				printErr = printJSON(out.stdout, c.receipt(d.line, r))
			}
		})
	})
	// What was read is sent, even after an interruption.
	err := errors.Join(producer.Close(), sends.firstErr, printErr)
	progress.clear()
	for _, name := range slices.Sorted(maps.Keys(leftOut)) {
		fmt.Fprintf(out.stderr, "Property %s is left out of %s, as RocketMQ reserves the name; to keep it, move it from system to properties under another name.\n", name, plural(leftOut[name], "message"))
	}
	if !errors.Is(inputErr, context.Canceled) {
		err = errors.Join(err, inputErr)
	} else if ctx.Err() != nil {
		err = errors.Join(err, errInterrupted)
	}
	switch {
	case err != nil && sends.failed > 0:
		return fmt.Errorf("%w\nstopped with %d stored and %d failed, of which %d may be stored all the same; --json names each stored line", err, sends.stored, sends.failed, sends.inDoubt)
	case err != nil && sends.stored == 0:
		return fmt.Errorf("%w\nnothing was stored", err)
	case err != nil:
		return fmt.Errorf("%w\nstopped after storing the first %s", err, plural(sends.stored, "message"))
	case c.JSON:
		return nil
	}
	return printLine(out.stdout, "Sent %s to %s.", plural(sends.stored, "message"), c.Topic)
}

// eachDraft returns when ctx ends, though a read of the input cannot be called off.
func eachDraft(ctx context.Context, out *streams, form string, visit func(draft) error) error {
	drafts := make(chan draft, 4)
	var readErr error
	go func() {
		defer close(drafts)
		for d, err := range readDrafts(out.stdin, form) {
			if readErr = err; err != nil {
				return
			}
			select {
			case drafts <- d:
			case <-ctx.Done():
				readErr = ctx.Err()
				return
			}
		}
	}()
	for ctx.Err() == nil {
		select {
		case d, more := <-drafts:
			if !more {
				return readErr
			}
			if err := visit(d); err != nil {
				return fmt.Errorf("line %d: %w", d.line, err)
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
