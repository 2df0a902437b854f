package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type dlqCommand struct {
	List   dlqListCommand   `cmd:"" help:"List the groups that have dead letters, or one group's dead letters."`
	Export dlqExportCommand `cmd:"" help:"Write a group's dead letters whole, as JSON Lines that send reads."`
	Replay dlqReplayCommand `cmd:"" help:"Give a group its dead letters again. No other group sees them."`
}

type deadLetterFlags struct {
	All bool `help:"Include those that have been replayed."`
	rangeFlags
	clusterFlags
}

func (f *deadLetterFlags) listing(ctx context.Context, group string, limit uint) *listing[admin.Message] {
	return &listing[admin.Message]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.Message, error] {
			return b.DeadLetters(ctx, group, query)
		},
		query:   parameters("since", f.From.String(), "before", f.Until.String(), "all", strconv.FormatBool(f.All)),
		compare: oldestFirst, limit: limit, noun: "dead letters",
		headings: []string{"GIVEN UP", "ID", "TOPIC", "BROKER", "TAG", "KEYS", "BODY"},
		row: func(m admin.Message) []any {
			return []any{m.Stored, glimpse(m.ID), glimpse(m.System["RETRY_TOPIC"]), m.Broker, glimpse(m.Tag), glimpse(cell(m.Keys)), glimpseOfBody(m)}
		},
	}
}

type dlqListCommand struct {
	Group string `arg:"" optional:"" predictor:"group" help:"The group that failed them."`
	limitFlag
	deadLetterFlags
}

func (c *dlqListCommand) Validate() error {
	if c.Group == "" && c.rangeFlags != (rangeFlags{}) {
		return errors.New("--from and --until narrow one group's dead letters; name the group")
	}
	return c.rangeFlags.Validate()
}

func (c *dlqListCommand) Run(ctx context.Context, out *streams) error {
	if c.Group != "" {
		return c.listing(ctx, c.Group, c.Limit).show(ctx, &c.clusterFlags, out)
	}
	groups := listing[admin.DeadLetters]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.DeadLetters, error] {
			return b.DeadLetterGroups(ctx, query)
		},
		query: url.Values{}, limit: c.Limit, noun: "groups with dead letters",
		compare:  func(a, b admin.DeadLetters) int { return cmp.Compare(a.Group, b.Group) },
		headings: []string{"GROUP", "BROKER", "WAITING", "REPLAYED", "OLDEST"},
		row:      func(d admin.DeadLetters) []any { return []any{d.Group, d.Broker, d.Waiting, d.Replayed, d.Oldest} },
	}
	return groups.show(ctx, &c.clusterFlags, out)
}

type dlqExportCommand struct {
	groupArgument
	deadLetterFlags
}

func (c *dlqExportCommand) Run(ctx context.Context, out *streams) error {
	c.JSON = true
	count, err := c.listing(ctx, c.Group, 0).print(ctx, &c.clusterFlags, out)
	if err != nil {
		return fmt.Errorf("%w\nthe export is incomplete, with %s", err, plural(int64(count), "dead letter"))
	}
	fmt.Fprintf(out.stderr, "Exported %s.\n", plural(int64(count), "dead letter"))
	return nil
}

type dlqReplayCommand struct {
	groupArgument
	Rate  float64 `default:"100" placeholder:"N" help:"Messages a second, in the whole cluster (${default})."`
	Count *uint32 `placeholder:"N" help:"Stop after this many."`
	Until past    `placeholder:"TIME" help:"Leave out those given up then or later."`
	consentFlag
	clusterFlags
}

func (c *dlqReplayCommand) Validate() error {
	if !(c.Rate >= adminclient.MinReplayRate && c.Rate <= adminclient.MaxReplayRate) {
		return fmt.Errorf("--rate is %v, and must be from 0.001 to a billion", c.Rate)
	}
	return nil
}

func (c *dlqReplayCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	replayer, unreached := adminclient.NewReplayer(ctx, brokers, c.Group, c.Until.at)
	if replayer == nil {
		return unreached
	}
	goal := replayer.Waiting()
	if c.Count != nil {
		goal = min(goal, int64(*c.Count))
	}
	if goal > 0 {
		if err := c.confirm(ctx, out, "Replay %s to group %s, at %v a second?", plural(goal, "dead letter"), c.Group, c.Rate); err != nil {
			return errors.Join(unreached, err)
		}
	}
	progress := out.progress()
	replayed, err := replayer.Run(ctx, goal, c.Rate, func(replayed int64) { progress.report("replayed %d of %d", replayed, goal) })
	if progress.clear(); ctx.Err() != nil && err != nil {
		err = errInterrupted
	}
	if err = errors.Join(unreached, err); err != nil {
		err = fmt.Errorf("%w\nthe replay is not finished; run it again, and it goes on where it stopped", err)
	}
	if c.JSON {
		return errors.Join(printJSON(out.stdout, map[string]int64{"replayed": replayed, "waiting": replayer.Waiting()}), err)
	}
	return errors.Join(printLine(out.stdout, "Replayed %s to group %s; %d left.", plural(replayed, "dead letter"), c.Group, replayer.Waiting()), err)
}
