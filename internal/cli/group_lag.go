package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type groupLagCommand struct {
	groupArgument
	Watch bool          `short:"w" help:"Show it again and again, until interrupted."`
	Every time.Duration `default:"2s" placeholder:"TIME" help:"How often --watch looks (${default})."`
	clusterFlags
}

func (c *groupLagCommand) Validate() error {
	if least := 10 * time.Millisecond; c.Every < least {
		return fmt.Errorf("--every must be %v or more", least)
	}
	return nil
}

// lagReport is a group's lag in the whole cluster.
type lagReport struct {
	Group string    `json:"group"`
	Time  time.Time `json:"time"`
	// Complete is false if a broker group did not answer.
	Complete  bool             `json:"complete"`
	Lag       int64            `json:"lag"`
	LagMillis int64            `json:"lagMillis"`
	InFlight  int64            `json:"inFlight,omitempty"`
	Retrying  int64            `json:"retrying,omitempty"`
	Waiting   int64            `json:"waiting,omitempty"`
	Paused    bool             `json:"paused"`
	Queues    []admin.QueueLag `json:"queues"`
}

func (c *groupLagCommand) Run(ctx context.Context, out *streams) error {
	shown, err := c.look(ctx, out.stdout)
	if !c.Watch || !shown {
		return err
	}
	ticker := time.NewTicker(c.Every)
	defer ticker.Stop()
	// A watch outlasts a restart of the broker. Its exit code is that of its last look.
	for {
		if err != nil {
			out.complain(err)
		}
		select {
		case <-ctx.Done():
			return err
		case <-ticker.C:
		}
		var screen bytes.Buffer
		_, lookErr := c.look(ctx, &screen)
		if ctx.Err() != nil {
			return err
		}
		switch err = lookErr; {
		case c.JSON:
		case isTerminal(out.stdout):
			fmt.Fprint(out.stdout, "\x1b[H\x1b[J")
		default:
			fmt.Fprintln(out.stdout)
		}
		if _, err := screen.WriteTo(out.stdout); err != nil {
			return err
		}
	}
}

func (c *groupLagCommand) look(ctx context.Context, w io.Writer) (shown bool, err error) {
	answers, err := askAll(ctx, &c.clusterFlags, func(b *adminclient.Client) (admin.Lag, error) {
		return adminclient.Get[admin.Lag](ctx, b, c.path("lag"), nil)
	})
	if len(answers) == 0 {
		return false, err
	}
	report := lagReport{Group: c.Group, Time: time.Now().UTC(), Complete: err == nil, Queues: []admin.QueueLag{}}
	for _, answer := range answers {
		report.Paused = report.Paused || answer.Value.Paused
		for _, q := range answer.Value.Queues {
			report.Queues, report.Lag, report.LagMillis = append(report.Queues, q), report.Lag+q.Lag, max(report.LagMillis, q.LagMillis)
			report.InFlight, report.Retrying, report.Waiting = report.InFlight+q.InFlight, report.Retrying+q.Retrying, report.Waiting+q.Waiting
		}
	}
	slices.SortStableFunc(report.Queues, func(a, b admin.QueueLag) int { return cmp.Compare(a.Topic, b.Topic) })
	if c.JSON {
		return true, errors.Join(printJSON(w, report), err)
	}
	return true, errors.Join(report.print(w), err)
}

func (r *lagReport) print(w io.Writer) error {
	headings := []string{"TOPIC", "BROKER", "QUEUE", "OFFSET", "END", "LAG", "AGE"}
	if slices.ContainsFunc(r.Queues, func(q admin.QueueLag) bool { return q.PerMessage }) {
		headings = append(headings, "IN FLIGHT", "RETRYING", "WAITING")
	}
	queues, total := newTable(headings...), newTable()
	for _, q := range r.Queues {
		offset := fmt.Sprint(q.Offset)
		if !q.Committed {
			offset += " (no commit)"
		}
		row := []any{q.Topic, q.Broker, q.Queue, offset, q.Max, q.Lag, ageOf(q.LagMillis), q.InFlight, q.Retrying, q.Waiting}
		queues.add(row[:len(headings)]...)
	}
	summary := fmt.Sprintf("Group %s is %s behind", r.Group, plural(r.Lag, "message"))
	if r.LagMillis > 0 {
		summary += ", the oldest from " + ageOf(r.LagMillis) + " ago"
	}
	if r.InFlight > 0 {
		summary += fmt.Sprintf(", with %d in flight", r.InFlight)
	}
	if !r.Complete {
		summary += ", on the broker groups that answered"
	}
	if r.Paused {
		summary += ", and is paused"
	}
	total.add(summary + ".")
	return printTables(w, queues, total)
}

func ageOf(milliseconds int64) string {
	age := time.Duration(milliseconds) * time.Millisecond
	if age == 0 {
		return ""
	}
	if age > time.Second {
		age = age.Round(time.Second)
	}
	return age.String()
}
