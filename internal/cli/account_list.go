package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
)

type accountWhoamiCommand struct{ serverFlags }

func (c *accountWhoamiCommand) Run(ctx context.Context, out *streams) error {
	self, err := adminclient.Get[admin.Self](ctx, c.client(), "self", nil)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(out.stdout, self)
	case self.Open:
		return printLine(out.stdout, "The broker has no accounts, so everyone may do everything.")
	}
	t := newTable("ACCOUNT", "ROLE", "NAMESPACE")
	t.add(cmp.Or(self.Name, "(cluster)"), self.Role, self.Namespace)
	return t.print(out.stdout)
}

func (f *clusterFlags) accounts(ctx context.Context) ([]adminclient.AccountView, error) {
	brokers, err := f.brokers(ctx)
	if err != nil {
		return nil, err
	}
	return adminclient.CompareAccounts(ctx, brokers)
}

// errBehind is nil if all broker groups agree.
func errBehind(accounts []adminclient.AccountView) error {
	var names, behind []string
	for _, a := range accounts {
		if len(a.Behind) > 0 {
			names, behind = append(names, a.Name), append(behind, a.Behind...)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(behind)
	return fmt.Errorf("%s missed a change of %s, such as %s; have an operator run `apogee account sync`",
		strings.Join(slices.Compact(behind), " and "), plural(len(names), "account"), names[0])
}

func (f *serverFlags) printAccounts(out *streams, accounts []adminclient.AccountView) (err error) {
	t := newTable("ACCOUNT", "ROLE", "NAMESPACE", "KEYS", "RULES", "NOTES")
	for _, a := range accounts {
		if t.add(a.Name, a.Role, a.Namespace, len(a.Keys), len(a.Rules), strings.Join(notesOn(a), "; ")); f.JSON {
			err = errors.Join(err, printJSON(out.stdout, a))
		}
	}
	if f.JSON || len(accounts) == 0 {
		return err
	}
	return t.print(out.stdout)
}

func notesOn(a adminclient.AccountView) (notes []string) {
	note := func(holds bool, format string, args ...any) {
		if holds {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(a.Deleted, "deleted")
	note(a.Disabled, "disabled")
	note(a.Rate.Messages > 0, "%d messages a second", a.Rate.Messages)
	note(a.Rate.Bytes > 0, "%s a second", humanize.IBytes(uint64(a.Rate.Bytes)))
	note(len(a.Unsigned) > 0, "unsigned from %s", strings.Trim(fmt.Sprint(a.Unsigned), "[]"))
	note(len(a.Behind) > 0, "differs on %s", cell(a.Behind))
	return notes
}

type accountListCommand struct{ clusterFlags }

func (c *accountListCommand) Run(ctx context.Context, out *streams) error {
	accounts, err := c.accounts(ctx)
	if len(accounts) == 0 && err == nil && !c.JSON {
		fmt.Fprintln(out.stderr, "There are no accounts that you manage.")
	}
	return errors.Join(c.printAccounts(out, accounts), errBehind(accounts), err)
}

type accountShowCommand struct{ accountArgument }

func (c *accountShowCommand) Run(ctx context.Context, out *streams) error {
	accounts, err := c.accounts(ctx)
	accounts = slices.DeleteFunc(accounts, func(a adminclient.AccountView) bool { return a.Name != c.Account })
	if len(accounts) == 0 {
		return cmp.Or(err, fmt.Errorf("%w among those that you manage: %q", access.ErrNoAccount, c.Account))
	}
	if err = errors.Join(c.printAccounts(out, accounts), errBehind(accounts), err); c.JSON {
		return err
	}
	keys, rules := newTable("ACCESS KEY", "STATE"), newTable("RULES")
	for _, key := range accounts[0].Keys {
		keys.add(key.ID, stateOfKey(key))
	}
	for _, rule := range accounts[0].Rules {
		rules.add(rule)
	}
	fmt.Fprintln(out.stdout)
	return errors.Join(printTables(out.stdout, keys, rules), err)
}

func stateOfKey(key auth.Key) string {
	switch {
	case key.Disabled:
		return "disabled"
	case key.HasExpired():
		return "expired"
	case !key.Expires.IsZero():
		return "works until " + cell(key.Expires)
	}
	return "works"
}

type accountSyncCommand struct{ serverFlags }

func (c *accountSyncCommand) Run(ctx context.Context, out *streams) error {
	brokers, err := c.client().Brokers(ctx)
	if err != nil {
		return err
	}
	mended, err := adminclient.SyncAccounts(ctx, brokers)
	for _, a := range mended {
		if c.JSON {
			err = errors.Join(err, printJSON(out.stdout, a))
		} else {
			line := fmt.Sprintf("account %s: brought to revision %d on %s", a.Name, a.Revision, cell(a.Behind))
			a.Behind = nil
			err = errors.Join(err, printLine(out.stdout, "%s", strings.Join(append([]string{line}, notesOn(a)...), "; ")))
		}
	}
	if len(mended) == 0 && err == nil && !c.JSON {
		return printLine(out.stdout, "All broker groups have the same accounts.")
	}
	return err
}

type accountUnsignedCommand struct{ clusterFlags }

func (c *accountUnsignedCommand) Run(ctx context.Context, out *streams) error {
	answers, err := askAll(ctx, &c.clusterFlags, func(b *adminclient.Client) (admin.UnsignedList, error) {
		return adminclient.Get[admin.UnsignedList](ctx, b, "unsigned", nil)
	})
	if c.JSON || len(answers) == 0 {
		return errors.Join(printAll(out, answers), err)
	}
	t := newTable("ADDRESS", "ACCOUNT", "BROKER", "REQUESTS", "LAST")
	for _, answer := range answers {
		for _, client := range answer.Value.Clients {
			t.add(client.Address, client.Account, answer.Broker, client.Requests, client.Last)
		}
	}
	if len(t.rows) == 1 {
		return errors.Join(printLine(out.stderr, "Nobody has come without credentials since the leaders started."), err)
	}
	return errors.Join(t.print(out.stdout), err)
}
