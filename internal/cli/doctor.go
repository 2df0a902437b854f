package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/doctor"
)

type doctorCommand struct {
	StuckAfter *admin.Duration `placeholder:"TIME" help:"How long an ordered queue may stand still (30s)."`
	Ignore     []doctor.Kind   `placeholder:"KIND" help:"Leave out these kinds of finding, such as unread-topic."`
	clusterFlags
}

func (c *doctorCommand) Validate() error {
	for _, kind := range c.Ignore {
		if !slices.Contains(doctor.Kinds, kind) {
			return fmt.Errorf("%q is no kind of finding; there are %v", kind, doctor.Kinds)
		}
	}
	return nil
}

// Run succeeds only if everything was examined and nothing was found.
func (c *doctorCommand) Run(ctx context.Context, out *streams) error {
	asked, err := c.brokers(ctx)
	cluster := asked
	if err == nil && c.Broker != "" {
		cluster, err = c.client().Brokers(ctx)
	}
	if err != nil {
		return err
	}
	stuckAfter := *cmp.Or(c.StuckAfter, new(admin.Duration(doctor.DefaultStuckAfter)))
	findings, err := adminclient.Diagnose(ctx, cluster, asked, time.Duration(stuckAfter), 0)
	if err != nil {
		err = fmt.Errorf("%w\nthe examination is incomplete", err)
	}
	if len(asked) > 1 {
		accounts, _ := adminclient.CompareAccounts(ctx, asked) // A group that does not answer has been named.
		err = errors.Join(err, errBehind(accounts))
	}
	findings = slices.DeleteFunc(findings, func(f doctor.Finding) bool { return slices.Contains(c.Ignore, f.Kind) })
	for _, f := range findings {
		if err := c.print(out, f); err != nil {
			return err
		}
	}
	if len(findings) > 0 {
		return errors.Join(errors.New("found "+plural(len(findings), "problem")), err)
	}
	if err == nil && !c.JSON {
		err = printLine(out.stdout, "No problems found.")
	}
	return err
}

func (c *doctorCommand) print(out *streams, f doctor.Finding) error {
	if c.JSON {
		return printJSON(out.stdout, f)
	}
	where := ""
	if f.Group != "" {
		where += "group " + f.Group + ", "
	}
	if f.Topic != "" {
		where += "topic " + f.Topic + ", "
	}
	if f.Queue != nil {
		where += fmt.Sprintf("queue %d, ", *f.Queue)
	}
	return errors.Join(
		printLine(out.stdout, "%s: %son %s", f.Kind, where, f.Broker),
		printLine(out.stdout, "  %s", f.Problem),
		printLine(out.stdout, "  Cure: %s", f.Cure),
		printLine(out.stdout, ""))
}
