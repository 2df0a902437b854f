package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/move"
)

type importCommand struct {
	Files   importFilesCommand   `cmd:"" default:"withargs" help:"Convert broker.conf and plain_acl.yml into settings and accounts."`
	Topics  importTopicsCommand  `cmd:"" help:"Copy the topics and groups of a live RocketMQ cluster."`
	Backlog importBacklogCommand `cmd:"" help:"Count what a RocketMQ cluster still holds. It succeeds if that is nothing."`
}

// sourceFlags name a RocketMQ cluster. Apogee's own key and certificates are never used for it.
type sourceFlags struct {
	From            string `required:"" placeholder:"HOST:PORT" help:"RocketMQ's name servers, with commas or semicolons."`
	FromCluster     string `default:"DefaultCluster" placeholder:"NAME" help:"Its brokerClusterName (${default})."`
	FromCredentials string `placeholder:"FILE" help:"The key of one of its administrators, as the lines APOGEE_ACCESS_KEY=… and APOGEE_SECRET_KEY=…."`
	FromTLS         bool   `name:"from-tls" help:"Use TLS there, as --from-tls-ca and --from-tls-cert imply."`
	FromTLSCA       string `name:"from-tls-ca" placeholder:"FILE" help:"The authorities that sign its certificates (the system's)."`
	FromTLSCert     string `name:"from-tls-cert" placeholder:"FILE" help:"A client certificate for it as PEM."`
	FromTLSKey      string `name:"from-tls-key" placeholder:"FILE" help:"That certificate's private key as PEM."`
}

func (f *sourceFlags) source() (*move.Source, error) {
	secure := tlsFlags{f.FromTLS, f.FromTLSCA, f.FromTLSCert, f.FromTLSKey}
	s := &move.Source{Cluster: f.FromCluster, Dial: caller.Dial(secure.dial(false))}
	if s.NameServers = strings.FieldsFunc(f.From, func(r rune) bool { return strings.ContainsRune(",; ", r) }); len(s.NameServers) == 0 {
		return nil, errors.New("--from is empty; name RocketMQ's name servers")
	}
	if f.FromCredentials == "" {
		return s, nil
	}
	key, err := (&credentialFlags{f.FromCredentials}).key()
	if err != nil {
		return nil, err
	}
	s.AccessKey, s.SecretKey = key.ID, string(key.Secret)
	return s, nil
}

type importTopicsCommand struct {
	sourceFlags
	Ordered []string `placeholder:"TOPIC" help:"Topics whose producers choose queues by key, and that RocketMQ does not mark as ordered or FIFO."`
	Preview bool     `help:"Only show what would be done."`
	serverFlags
}

func (c *importTopicsCommand) Run(ctx context.Context, out *streams) error {
	source, err := c.source()
	if err != nil {
		return err
	}
	catalog, err := source.Catalog(ctx)
	if err != nil {
		return err
	}
	if err := catalog.MarkOrdered(c.Ordered); err != nil {
		return err
	}
	cluster, err := c.client().Brokers(ctx)
	if err != nil {
		return err
	}
	plan, err := catalog.Plan(ctx, cluster)
	if err != nil {
		return err
	}
	if !c.Preview {
		plan.Apply(ctx)
	}
	if c.JSON {
		return errors.Join(printJSON(out.stdout, plan), plan.Err())
	}
	return errors.Join(c.print(out.stdout, plan), plan.Err())
}

// wordsOf returns the words whose condition holds.
func wordsOf(conditions map[string]bool) (words []string) {
	for word, holds := range conditions {
		if holds {
			words = append(words, word)
		}
	}
	slices.Sort(words)
	return words
}

func (c *importTopicsCommand) print(w io.Writer, plan *move.Plan) error {
	result := "RESULT"
	if c.Preview {
		result = "WOULD BE"
	}
	topics, groups, notes := newTable("TOPIC", "QUEUES", "SETTINGS", result, "NOTE"), newTable("GROUP", "RETRIES", "SETTINGS", "READS", result, "NOTE"), newTable()
	notes.add(fmt.Sprintf("%s and %s from %s.", plural(len(plan.Topics), "topic"), plural(len(plan.Groups), "group"), strings.Join(plan.From, ", ")))
	for _, t := range plan.Topics {
		topics.add(t.Name, t.Queues, wordsOf(map[string]bool{"no-readable": !t.Readable, "no-writable": !t.Writable, "ordered": t.Ordered}), t.Result, t.Note)
	}
	for _, g := range plan.Groups {
		settings := map[string]bool{"no-consuming": !*g.MayConsume, "no-broadcast": !*g.MayBroadcast, "ordered": *g.Ordered, "own-delays": len(*g.RetryDelays) > 0}
		groups.add(g.Name, *g.MaxRetries, wordsOf(settings), g.Topics, g.Result, g.Note)
	}
	if slices.ContainsFunc(plan.Topics, func(t *move.TopicCopy) bool { return t.Ordered && t.Result == move.Created }) {
		notes.add("An ordered topic takes no sends at first. Once RocketMQ is drained of it, run: apogee topic update TOPIC --writable")
	}
	return printTables(w, topics, groups, notes)
}

type importBacklogCommand struct {
	sourceFlags
	Topic       []string      `placeholder:"TOPIC" help:"Count only what is unread in this topic."`
	IgnoreTopic []string      `placeholder:"TOPIC" help:"Leave this topic out."`
	IgnoreGroup []string      `placeholder:"GROUP" help:"Leave this group out, with its retries and dead letters."`
	Wait        time.Duration `placeholder:"TIME" help:"Wait this long for the rest to be consumed."`
	RouteLife   time.Duration `default:"${routeLife}" placeholder:"TIME" help:"The longest that any producer keeps a route (${default}). Success takes at least this long."`
	JSON        bool          `help:"Print JSON, for scripts."`
}

func (c *importBacklogCommand) Run(ctx context.Context, out *streams) error {
	source, err := c.source()
	if err != nil {
		return err
	}
	p := out.progress()
	backlog, err := source.Await(ctx, move.Watch{
		Scope:    move.Scope{Topics: c.Topic, IgnoreTopics: c.IgnoreTopic, IgnoreGroups: c.IgnoreGroup},
		Patience: c.Wait, RouteLife: c.RouteLife, Report: p.report,
	})
	if p.clear(); ctx.Err() != nil {
		return errInterrupted
	}
	if err != nil {
		return err
	}
	if err := c.print(out.stdout, backlog); err != nil || len(backlog.Left) == 0 {
		return err
	}
	return errors.New("not drained yet; keep RocketMQ running")
}

func (c *importBacklogCommand) print(w io.Writer, backlog *move.Backlog) error {
	if c.JSON {
		return printJSON(w, struct {
			Drained bool `json:"drained"`
			*move.Backlog
			Unseen []string `json:"unseen"`
		}{len(backlog.Left) == 0, backlog, move.Unseen})
	}
	left, unseen := newTable("BROKER", "LEFT", "COUNT", "TOPIC", "GROUP"), newTable("Not counted, since RocketMQ does not tell:")
	for _, item := range backlog.Left {
		left.add(item.Broker, item.Kind, item.Count, item.Topic, item.Group)
	}
	if len(backlog.Left) == 0 {
		subject := "Nothing"
		if len(c.Topic) > 0 {
			subject += " of " + strings.Join(c.Topic, ", ")
		}
		left = newTable()
		left.add(fmt.Sprintf("%s is left on %s.", subject, strings.Join(backlog.Brokers, ", ")))
	}
	for _, what := range move.Unseen {
		unseen.add("  " + what)
	}
	if len(c.Topic) > 0 {
		unseen.add("  which topic a retry, or a delayed, timed or half message, belongs to")
	}
	return printTables(w, left, unseen)
}
