package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
)

type accountCommand struct {
	Init     accountInitCommand     `cmd:"" help:"Make the first account, an operator, and save its key for this user's commands."`
	Whoami   accountWhoamiCommand   `cmd:"" help:"Show whose credentials the commands use."`
	List     accountListCommand     `cmd:"" help:"List accounts. Fails if a broker group has missed a change."`
	Show     accountShowCommand     `cmd:"" help:"Show an account's keys and rules."`
	Create   accountCreateCommand   `cmd:"" help:"Create an account on every broker group, and print its key."`
	Update   accountUpdateCommand   `cmd:"" help:"Change an account's rules, namespace, rates or unsigned clients."`
	Rotate   accountRotateCommand   `cmd:"" help:"Give an account a new key, and let the old ones run out."`
	Disable  accountDisableCommand  `cmd:"" help:"Shut out an account or one of its keys at once."`
	Enable   accountEnableCommand   `cmd:"" help:"Let a disabled account or key in again."`
	Delete   accountDeleteCommand   `cmd:"" help:"Delete an account or one of its keys. Topics and groups stay."`
	Apply    accountApplyCommand    `cmd:"" help:"Create or replace the accounts in a file."`
	Sync     accountSyncCommand     `cmd:"" help:"Give every broker group the changes of accounts that it has missed."`
	Unsigned accountUnsignedCommand `cmd:"" help:"List the addresses that still come without credentials."`
}

type accountArgument struct {
	Account string `arg:"" help:"The account's name, which is PARENT:NAME for a sub-account."`
	clusterFlags
}

// withCure adds to the failure of some broker groups what to do about it.
func withCure(succeeded int, err error) error {
	if err != nil && succeeded > 0 {
		return fmt.Errorf("%w\nthe other broker groups have the change; once all are up, have an operator run `apogee account sync`, or repeat the command if it enables", err)
	}
	return err
}

// tellOfKey reports a change that brings a key, and leaves standard output to that.
// The key may count even after an error.
func (f *clusterFlags) tellOfKey(out *streams, subject string, answers []adminclient.Answer[admin.Done], err error) (mayCount bool, _ error) {
	return adminclient.MayHaveChanged(answers, err), errors.Join(f.printResults(&streams{stdout: out.stderr}, subject, answers), withCure(len(answers), err))
}

func (a *accountArgument) giveKey(ctx context.Context, out *streams, method string, body any, key auth.Key) error {
	brokers, err := a.brokers(ctx)
	if err != nil {
		return err
	}
	answers, err := adminclient.ChangeAll(ctx, brokers, method, admin.Path("accounts", a.Account), body)
	mayCount, err := a.tellOfKey(out, "account "+a.Account, answers, err)
	if mayCount {
		err = errors.Join(a.printKey(out, a.Account, key), err)
	}
	return err
}

// request goes on without a broker group that is down, since shutting someone out cannot wait for it.
func (a *accountArgument) request(ctx context.Context, out *streams, method string, body any) error {
	answers, err := askAll(ctx, &a.clusterFlags, func(c *adminclient.Client) (admin.Done, error) {
		return adminclient.Call[admin.Done](ctx, c, method, admin.Path("accounts", a.Account), body)
	})
	return errors.Join(a.printResults(out, "account "+a.Account, answers), withCure(len(answers), err))
}

type accountSettings struct {
	Namespace *string        `placeholder:"NAME" help:"Have a main account own the topics and groups of this namespace."`
	Rule      []auth.Rule    `sep:"none" placeholder:"RULE" help:"Add a rule, such as 'allow publish,create topic shop%orders* from 10.0.0.0/8'. The actions are publish, subscribe, create, administer, monitor, first-use, dead-letters and all."`
	Unsigned  []addressRange `xor:"unsigned" placeholder:"RANGE" help:"Take clients without credentials from these ranges for this account."`
	Rate      *int64         `placeholder:"N" help:"The messages that it may send to a broker group in a second; 0 lifts the limit."`
	ByteRate  *byteSize      `placeholder:"SIZE" help:"The same in bytes, such as 10MiB."`
}

func (s *accountSettings) wish() admin.AccountChange {
	wish := admin.AccountChange{Namespace: s.Namespace, AddRules: s.Rule, MessageRate: s.Rate, ByteRate: (*int64)(s.ByteRate)}
	if len(s.Unsigned) > 0 {
		wish.Unsigned = new([]netip.Prefix(rangesOf(s.Unsigned)))
	}
	return wish
}

type accountCreateCommand struct {
	accountArgument
	Role auth.Role `placeholder:"ROLE" help:"operator, monitor, main or sub. It is main, or sub for PARENT:NAME, if left out."`
	accountSettings
}

func (c *accountCreateCommand) Run(ctx context.Context, out *streams) error {
	account, wish := auth.Account{Role: c.Role, Keys: []auth.Key{auth.NewKey()}}, c.wish()
	if err := wish.ApplyTo(&account); err != nil {
		return err
	}
	err := c.giveKey(ctx, out, http.MethodPut, account, account.Keys[0])
	if err == nil && account.Namespace == "" && len(account.Rules) == 0 && c.Role != auth.RoleOperator && c.Role != auth.RoleMonitor {
		fmt.Fprintln(out.stderr, "It has no rights yet; see `apogee account update --help`.")
	}
	return err
}

type accountUpdateCommand struct {
	accountArgument
	accountSettings
	DropRule   []auth.Rule `sep:"none" placeholder:"RULE" help:"Take a rule away."`
	NoUnsigned bool        `xor:"unsigned" help:"Demand credentials from all its clients."`
}

func (c *accountUpdateCommand) Validate() error {
	if c.Namespace == nil && c.Rate == nil && c.ByteRate == nil && len(c.Rule)+len(c.DropRule)+len(c.Unsigned) == 0 && !c.NoUnsigned {
		return errors.New("name a setting to change")
	}
	return nil
}

func (c *accountUpdateCommand) Run(ctx context.Context, out *streams) error {
	if err := c.checkDropped(ctx); err != nil {
		return err
	}
	wish := c.wish()
	if wish.RemoveRules = c.DropRule; c.NoUnsigned {
		wish.Unsigned = &[]netip.Prefix{}
	}
	return c.request(ctx, out, http.MethodPatch, wish)
}

// checkDropped keeps a misspelt rule from passing for one that has been taken away.
func (c *accountUpdateCommand) checkDropped(ctx context.Context) error {
	if len(c.DropRule) == 0 {
		return nil
	}
	found, err := askAll(ctx, &c.clusterFlags, func(b *adminclient.Client) (auth.Account, error) {
		return adminclient.Get[auth.Account](ctx, b, admin.Path("accounts", c.Account), nil)
	})
	if len(found) == 0 {
		return err
	}
	missing := slices.Clone(c.DropRule)
	for _, answer := range found {
		missing = auth.RulesWithout(missing, answer.Value.Rules)
	}
	if len(missing) > 0 {
		return fmt.Errorf("nothing was changed: account %s has no rule %q; see `apogee account show`", c.Account, missing[0])
	}
	return nil
}

type accountRotateCommand struct {
	accountArgument
	Overlap admin.Duration `default:"24h" placeholder:"TIME" help:"How long the old keys go on working (${default})."`
}

func (c *accountRotateCommand) Run(ctx context.Context, out *streams) error {
	self, err := adminclient.Get[admin.Self](ctx, c.client(), "self", nil)
	if err != nil {
		return err
	}
	key, end := auth.NewKey(), time.Now().Add(time.Duration(c.Overlap)).UTC().Truncate(time.Second)
	if err := c.giveKey(ctx, out, http.MethodPatch, admin.AccountChange{AddKey: &key, OthersExpire: end}, key); err != nil {
		return err
	}
	if fmt.Fprintf(out.stderr, "The old keys work until %s at the latest.\n", cell(end)); self.Name == c.Account {
		fmt.Fprintln(out.stderr, "Your own commands use one of them: put the new key into their file or variables.")
	}
	return nil
}

type keyArgument struct {
	accountArgument
	Key string `placeholder:"ACCESS-KEY" help:"Act on this key, not on the account."`
}

type accountDisableCommand struct{ keyArgument }

func (c *accountDisableCommand) Run(ctx context.Context, out *streams) error {
	if c.Key != "" {
		return c.request(ctx, out, http.MethodPatch, admin.AccountChange{DisableKey: c.Key})
	}
	return c.request(ctx, out, http.MethodPatch, admin.AccountChange{Disabled: new(true)})
}

type accountEnableCommand struct{ keyArgument }

func (c *accountEnableCommand) Run(ctx context.Context, out *streams) error {
	if c.Key != "" {
		return c.request(ctx, out, http.MethodPatch, admin.AccountChange{EnableKey: c.Key})
	}
	return c.request(ctx, out, http.MethodPatch, admin.AccountChange{Disabled: new(false)})
}

type accountDeleteCommand struct {
	keyArgument
	consentFlag
}

func (c *accountDeleteCommand) Run(ctx context.Context, out *streams) error {
	subject, method, body := "account "+c.Account, http.MethodDelete, any(nil)
	if c.Key != "" {
		subject, method, body = "key "+c.Key+" of "+subject, http.MethodPatch, admin.AccountChange{DeleteKey: c.Key}
	}
	if err := c.confirm(ctx, out, "Delete %s? Its clients are shut out at once.", subject); err != nil {
		return err
	}
	return c.request(ctx, out, method, body)
}
