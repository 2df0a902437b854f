package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

type timerCommand struct {
	List   timerListCommand   `cmd:"" help:"List timed messages and retries that are still to come, soonest first."`
	Recall timerRecallCommand `cmd:"" help:"Withdraw one, so that it is never delivered."`
}

type transactionCommand struct {
	List     transactionListCommand     `cmd:"" help:"List the transactions that no producer has settled."`
	Commit   transactionCommitCommand   `cmd:"" help:"Deliver a transaction's message."`
	Rollback transactionRollbackCommand `cmd:"" help:"Drop a transaction's message."`
}

type heldListFlags struct {
	Topic string `arg:"" optional:"" predictor:"topic" help:"List only this topic's."`
	limitFlag
	clusterFlags
}

func (f *heldListFlags) listing(ctx context.Context, kind string) *listing[admin.Held] {
	return &listing[admin.Held]{
		open: func(b *adminclient.Client, query url.Values) iter.Seq2[admin.Held, error] {
			return b.Held(ctx, kind, query)
		},
		query: parameters("topic", f.Topic), limit: f.Limit, noun: kind,
		compare: func(a, b admin.Held) int { return a.Due.Compare(b.Due) },
	}
}

type timerListCommand struct{ heldListFlags }

func (c *timerListCommand) Run(ctx context.Context, out *streams) error {
	timers := c.listing(ctx, "timers")
	timers.headings = []string{"DUE", "TOPIC", "ID", "BROKER", "POSITION", "TAG", "KEYS"}
	timers.row = func(h admin.Held) []any {
		return []any{h.Due, h.Topic, glimpse(h.ID), h.Broker, h.Position, glimpse(h.Tag), glimpse(cell(h.Keys))}
	}
	return timers.show(ctx, &c.clusterFlags, out)
}

type transactionListCommand struct {
	Open bool `help:"List those that producers are still asked about, not the unresolved ones."`
	heldListFlags
}

func (c *transactionListCommand) Run(ctx context.Context, out *streams) error {
	transactions, state := c.listing(ctx, "transactions"), "unresolved"
	if c.Open {
		state = "open"
	}
	transactions.query.Set("state", state)
	transactions.noun = state + " transactions"
	transactions.headings = []string{"STORED", "TOPIC", "ID", "BROKER", "POSITION", "PRODUCERS", "CHECKS", "KEYS"}
	transactions.row = func(h admin.Held) []any {
		return []any{h.Stored, h.Topic, glimpse(h.ID), h.Broker, h.Position, h.ProducerGroup, h.Checks, glimpse(cell(h.Keys))}
	}
	return transactions.show(ctx, &c.clusterFlags, out)
}

// heldTarget names a held message.
type heldTarget struct {
	topicArgument
	ID string `arg:"" help:"The message's id, or its position from the list."`
	consentFlag
	clusterFlags
}

// ending is a way to end a hold.
type ending struct {
	kind, method, suffix, question string
	// delivers makes it wrong to end several holds with one id, which are a producer's repeats.
	delivers bool
}

func (t *heldTarget) end(ctx context.Context, out *streams, e ending) error {
	_, pages, err := survey[admin.HeldPage](ctx, &t.clusterFlags, e.kind, url.Values{"topic": {t.Topic}, "id": {t.ID}})
	if err != nil {
		return err
	}
	var found []adminclient.Answer[admin.Held]
	var places []string
	sameID := true
	for _, page := range pages {
		for _, h := range page.Value.Messages {
			found = append(found, adminclient.Answer[admin.Held]{Client: page.Client, Value: h})
			places, sameID = append(places, fmt.Sprintf("%d on %s", h.Position, h.Broker)), sameID && h.ID == t.ID
		}
	}
	if len(found) == 0 {
		return fmt.Errorf("none of the pending %s of topic %s has the id or position %q; it may have ended already", e.kind, t.Topic, t.ID)
	}
	if len(found) > 1 && (e.delivers || !sameID) {
		return fmt.Errorf("%q names several messages (%s); give one's position, with --broker", t.ID, strings.Join(places, ", "))
	}
	if err := t.confirm(ctx, out, e.question, t.ID, t.Topic); err != nil {
		return err
	}
	for _, h := range found {
		path := admin.Path(e.kind, strconv.FormatInt(h.Value.Position, 10)) + e.suffix
		err = errors.Join(err, t.change(ctx, out, []*adminclient.Client{h.Client}, "message "+t.ID, e.method, path, nil))
	}
	return err
}

type timerRecallCommand struct{ heldTarget }

func (c *timerRecallCommand) Run(ctx context.Context, out *streams) error {
	return c.end(ctx, out, ending{kind: "timers", method: http.MethodDelete, question: "Recall message %s of topic %s, so that it is never delivered?"})
}

type transactionCommitCommand struct{ heldTarget }

func (c *transactionCommitCommand) Run(ctx context.Context, out *streams) error {
	return c.end(ctx, out, ending{
		kind: "transactions", method: http.MethodPost, suffix: "/commit", delivers: true,
		question: "Commit message %s of topic %s, whatever its producer says later?",
	})
}

type transactionRollbackCommand struct{ heldTarget }

func (c *transactionRollbackCommand) Run(ctx context.Context, out *streams) error {
	return c.end(ctx, out, ending{
		kind: "transactions", method: http.MethodPost, suffix: "/rollback",
		question: "Roll back message %s of topic %s, so that it is never delivered?",
	})
}
