package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/trace"
)

type traceCommand struct {
	Key string `arg:"" name:"key-or-id" help:"One of the message's keys, its id or its offset id."`
	clusterFlags
}

func (c *traceCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	journey, err := adminclient.Trace(ctx, brokers, c.Key)
	if c.JSON {
		err = errors.Join(err, printJSON(out.stdout, journey))
	} else {
		err = errors.Join(err, printJourney(out.stdout, &journey))
	}
	for _, search := range journey.Searches {
		switch {
		case len(journey.Messages) == 0:
			err = errors.Join(err, fmt.Errorf("%q: %s", c.Key, search))
		case search.Cut:
			err = errors.Join(err, printLine(out.stderr, "The search on %s reached its limit at %s; trace an id to see older messages.", search.Broker, cell(search.Since)))
		case search.HistorySince.After(journey.Messages[0].Born):
			err = errors.Join(err, printLine(out.stderr, "The history on %s begins at %s; earlier deliveries are not shown.", search.Broker, cell(search.HistorySince)))
		}
	}
	return err
}

func printJourney(w io.Writer, journey *trace.Journey) error {
	var tables []*table
	for _, m := range journey.Messages {
		head := newTable()
		head.add("Message", m.ID)
		head.add("Topic", m.Topic)
		head.add("Tag", m.Tag)
		head.add("Keys", m.Keys)
		head.add("Sender", m.Sender)
		head.add("Status", m.Summary())
		tables = append(tables, head, timeline(newTable(), m.Steps))
		for _, g := range m.Groups {
			steps := newTable()
			steps.add(fmt.Sprintf("Group %s: %s", g.Name, g.Summary()))
			tables = append(tables, timeline(steps, g.Steps))
		}
	}
	return printTables(w, tables...)
}

func timeline(t *table, steps []trace.Step) *table {
	for _, step := range steps {
		text := step.String()
		if !step.Until.IsZero() {
			text += fmt.Sprintf(" (up to %v later)", step.Until.Sub(step.Time))
		}
		t.add("  "+cell(step.Time), text)
	}
	return t
}
