package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apogeemq/apogee/client"
)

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
