package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/admin"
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
		open: func(b *admin.Client, query url.Values) iter.Seq2[admin.Message, error] {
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
		open: func(b *admin.Client, query url.Values) iter.Seq2[admin.DeadLetters, error] {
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
	if !(c.Rate >= 0.001 && c.Rate <= 1e9) {
		return fmt.Errorf("--rate is %v, and must be from 0.001 to a billion", c.Rate)
	}
	return nil
}

// replaying is how a replay stands on one broker group.
type replaying = admin.Answer[admin.Replayed]

func (c *dlqReplayCommand) Run(ctx context.Context, out *streams) error {
	sources, unreached := askAll(ctx, &c.clusterFlags, func(b *admin.Client) (admin.Replayed, error) {
		return c.step(ctx, b, admin.Replay{Before: c.Until.at})
	})
	if len(sources) == 0 {
		return unreached
	}
	goal := waiting(sources)
	if c.Count != nil {
		goal = min(goal, int64(*c.Count))
	}
	if goal > 0 {
		if err := c.confirm(ctx, out, "Replay %s to group %s, at %v a second?", plural(goal, "dead letter"), c.Group, c.Rate); err != nil {
			return errors.Join(unreached, err)
		}
	}
	replayed, err := c.replay(ctx, sources, goal, out.progress())
	if err = errors.Join(unreached, err); err != nil {
		err = fmt.Errorf("%w\nthe replay is not finished; run it again, and it goes on where it stopped", err)
	}
	if c.JSON {
		return errors.Join(printJSON(out.stdout, map[string]int64{"replayed": replayed, "waiting": waiting(sources)}), err)
	}
	return errors.Join(printLine(out.stdout, "Replayed %s to group %s; %d left.", plural(replayed, "dead letter"), c.Group, waiting(sources)), err)
}

// replay takes the broker groups in turn, and goes on without one that fails.
func (c *dlqReplayCommand) replay(ctx context.Context, sources []replaying, goal int64, progress *progress) (replayed int64, err error) {
	defer progress.clear()
	const stepsPerSecond = 10
	batch := min(max(int64(c.Rate/stepsPerSecond), 1), admin.MaxPage)
	pace, failed := rate.NewLimiter(rate.Limit(c.Rate), int(batch)), make([]bool, len(sources))
	for before := int64(-1); before < replayed; {
		before = replayed
		for i := range sources {
			source := &sources[i]
			limit := int(min(batch, source.Value.Waiting, goal-replayed))
			if limit == 0 || failed[i] {
				continue
			}
			if pace.WaitN(ctx, limit) != nil {
				return replayed, errors.Join(err, errInterrupted)
			}
			// A step that has begun is seen through, so that the count is true.
			result, stepErr := c.step(context.WithoutCancel(ctx), source.Client, admin.Replay{Limit: limit, Before: source.Value.Before})
			if failed[i] = stepErr != nil; failed[i] {
				err = errors.Join(err, fmt.Errorf("%s: %w", source.Broker, stepErr))
				continue
			}
			source.Value, replayed = result, replayed+int64(result.Replayed)
			progress.report("replayed %d of %d", replayed, goal)
		}
	}
	return replayed, err
}

func (c *dlqReplayCommand) step(ctx context.Context, b *admin.Client, step admin.Replay) (admin.Replayed, error) {
	return admin.Call[admin.Replayed](ctx, b, http.MethodPost, admin.Path("dead-letters", c.Group, "replay"), step)
}

func waiting(sources []replaying) (sum int64) {
	for _, source := range sources {
		sum += source.Value.Waiting
	}
	return sum
}
