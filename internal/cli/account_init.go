package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/server"
)

// stoppedFlag is for a command that also works with no broker running.
type stoppedFlag struct {
	DataDir string `placeholder:"DIR" help:"Write into the directory of a stopped or new broker, and ask none that runs."`
}

type accountInitCommand struct {
	Name string `arg:"" default:"admin" help:"The operator's name (${default})."`
	stoppedFlag
	clusterFlags
}

// Run takes the credentials that the user has, so that it can be repeated for other brokers.
func (c *accountInitCommand) Run(ctx context.Context, out *streams) error {
	key, err := c.key()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	isNew := key == nil
	if isNew {
		key = new(auth.NewKey())
	}
	operator := auth.Account{Name: c.Name, Role: auth.RoleOperator, Keys: []auth.Key{*key}}
	if err := operator.Validate(); err != nil {
		return err
	}
	var made bool
	if c.DataDir != "" {
		made, err = c.leave(out, operator)
	} else {
		made, err = c.create(ctx, out, operator)
	}
	if !made || !isNew {
		return err
	}
	if saveErr := c.saveKey(*key); saveErr != nil {
		_ = printLine(out.stderr, "The key is not saved: %v.", saveErr)
	} else {
		_ = printLine(out.stderr, "The key is saved in %s.", c.credentialsPath())
	}
	return errors.Join(c.printKey(out, c.Name, *key), err)
}

func (c *accountInitCommand) create(ctx context.Context, out *streams, operator auth.Account) (made bool, err error) {
	// The key counts nowhere yet. A broker that has no accounts does not ask for it.
	first := c.unsignedClient()
	if self, err := adminclient.Get[admin.Self](ctx, first, "self", nil); err != nil || !self.Open && self.Name != "" {
		if errors.Is(err, auth.ErrUnauthenticated) || err == nil {
			return false, errors.New("this broker admits only those with credentials; add accounts with `apogee account create`. " +
				"If it has none yet, or their keys are lost, add --cluster-secret-file, or stop it and add --data-dir")
		}
		return false, fmt.Errorf("%w\nfor a broker that does not run, add --data-dir", err)
	}
	brokers, err := c.brokersOf(ctx, first)
	if err != nil {
		return false, err
	}
	answers, err := putAccounts(ctx, brokers, operator)
	for i := range answers {
		answers[i].Value.Result = "set up" // In place of a count of accounts.
	}
	return c.tellOfKey(out, "account "+c.Name, answers, err)
}

func putAccounts(ctx context.Context, brokers []*adminclient.Client, accounts ...auth.Account) ([]adminclient.Answer[admin.Done], error) {
	return adminclient.ChangeAll(ctx, brokers, http.MethodPost, "accounts", auth.File{Version: auth.FileVersion, Accounts: accounts})
}

func (f *stoppedFlag) leave(out *streams, accounts ...auth.Account) (made bool, err error) {
	if err := server.AddAccounts(env.OS{}, f.DataDir, accounts...); err != nil {
		if errors.Is(err, env.ErrLocked) {
			err = fmt.Errorf("a broker runs in %s; leave out --data-dir to ask it", f.DataDir)
		}
		return false, err
	}
	return true, printLine(out.stderr, "The broker in %s gets %s at its next start.", f.DataDir, plural(len(accounts), "account"))
}

type accountApplyCommand struct {
	File string `arg:"" help:"Accounts as JSON, such as 'apogee import' writes."`
	stoppedFlag
	clusterFlags
}

func (c *accountApplyCommand) Run(ctx context.Context, out *streams) error {
	content, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	accounts, err := auth.ParseFile(content)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", c.File, err)
	}
	if c.DataDir != "" {
		_, err = c.leave(out, accounts...)
		return err
	}
	brokers, err := c.brokers(ctx)
	if err != nil {
		return err
	}
	answers, err := putAccounts(ctx, brokers, accounts...)
	return errors.Join(c.printResults(out, "accounts", answers), withCure(len(answers), err))
}
