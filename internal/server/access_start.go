package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/store"
)

const (
	// newAccountsFile has the accounts that were made while the broker was stopped, until they are in its log.
	newAccountsFile = "new-accounts.json"
	adoptEvery      = 200 * time.Millisecond
)

// startAccess is what a start learns of accounts before the log is read.
type startAccess struct {
	fallback *auth.Directory
	waiting  []auth.Account
	// hadData says that the directory held a log. If it did not, the waiting accounts
	// are only for a group that has none.
	hadData bool
	// mustFind says that the start fails unless the log has an account.
	mustFind bool
}

// loadAccess refuses to start beyond loopback with no account, if that is plain already.
func (c *Config) loadAccess() (err error) {
	a := startAccess{hadData: store.Exists(c.FS, c.DataDir) && !cluster.IsUnfinished(store.Site{FS: c.FS, Dir: c.DataDir})}
	if a.waiting, err = readNewAccounts(c.FS, c.DataDir); err != nil {
		return err
	}
	exposed := !c.IP.IsLoopback() && !c.Insecure
	if exposed || len(a.waiting) > 0 {
		a.fallback = auth.NewDirectory(a.waiting...)
	}
	invalid := auth.NewDirectory(a.waiting...).Validate()
	a.mustFind = exposed && a.hadData && invalid != nil
	switch c.access = a; {
	case a.hadData:
	case len(a.waiting) > 0 && invalid != nil:
		return fmt.Errorf("%s: %w", filepath.Join(c.DataDir, newAccountsFile), invalid)
	// A new member gets its accounts from its group, and until then admits only those who have the cluster's secret.
	case exposed && len(a.waiting) == 0 && c.Master == "" && len(c.Peers) == 0:
		return c.errNoAccount()
	}
	return nil
}

func (c *Config) errNoAccount() error {
	dir := c.DataDir
	if strings.ContainsAny(dir, " \t\"'$&;|<>()*?`") {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	return fmt.Errorf("refusing to listen on %s with no account, since anyone who reaches it could read and delete every message. Make the first one with:\n"+
		"    apogee account init --data-dir %s\nOr listen on 127.0.0.1, or add --insecure to let everyone in", c.IP, dir)
}

func (s *Server) brokerAccess() access.Config {
	return access.Config{Fallback: s.config.access.fallback, MayClose: s.checkFirstAccount}
}

// startAccess comes before the front ends open.
func (s *Server) startAccess(v *service, b *broker.Broker) error {
	a := &s.config.access
	if a.mustFind && b.LoggedAccounts().Open() {
		return s.config.errNoAccount()
	}
	if a.mustFind = false; a.fallback != nil && len(a.waiting) == 0 && b.LoggedAccounts().Open() {
		s.config.Log.Warn("clients are refused until the group has an account; make the first with `apogee account init --cluster-secret-file FILE`")
	}
	v.background(b.KeepAudit)
	v.background(func(ctx context.Context) {
		for len(a.waiting) > 0 && !s.adopt(b) {
			if nap.For(ctx, adoptEvery) != nil {
				return
			}
		}
		a.waiting = nil
	})
	return nil
}

// adopt tries to bring the waiting accounts into the log, and reports whether nothing is left to try.
func (s *Server) adopt(b *broker.Broker) (done bool) {
	c, logged := &s.config, b.LoggedAccounts()
	file := filepath.Join(c.DataDir, newAccountsFile)
	lacks := func(a auth.Account) bool {
		old := logged.Account(a.Name)
		return old == nil || len(auth.Differences(old, new(a.Over(old)))) > 0
	}
	var err error
	switch {
	case !slices.ContainsFunc(c.access.waiting, lacks):
	case !c.access.hadData && !logged.Open():
		c.Log.Warn("the group has accounts already, so those that were made for this empty directory are dropped", "file", file)
	default:
		_, err = b.PutAccounts(auth.Trusted("data directory", netip.Addr{}), c.access.waiting)
	}
	if err != nil && !errors.Is(err, broker.ErrInvalid) {
		return false
	}
	if err == nil {
		err = errors.Join(c.FS.Remove(file), c.FS.SyncDir(c.DataDir))
	}
	if err != nil {
		c.Log.Error("cannot take in the new accounts; mend or delete their file, and start again", "file", file, "error", err)
	}
	return true
}

func readNewAccounts(fsys env.FS, dir string) ([]auth.Account, error) {
	path := filepath.Join(dir, newAccountsFile)
	content, err := env.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	accounts, err := auth.ParseFile(content)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return accounts, nil
}

// AddAccounts leaves accounts in the directory of a stopped or new broker, which takes them in when it next leads.
func AddAccounts(fsys env.FS, dir string, accounts ...auth.Account) error {
	if err := env.EnsureDir(fsys, dir); err != nil {
		return err
	}
	lock, err := lockDataDir(fsys, dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	all, err := readNewAccounts(fsys, dir)
	if err != nil {
		return err
	}
	for _, a := range accounts {
		if i := slices.IndexFunc(all, func(old auth.Account) bool { return old.Name == a.Name }); i >= 0 {
			a = a.Over(&all[i])
			all = slices.Delete(all, i, i+1)
		}
		if err := a.Validate(); err != nil {
			return err
		}
		all = append(all, a)
	}
	content, err := json.Marshal(auth.File{Version: auth.FileVersion, Accounts: all})
	if err != nil {
		return err
	}
	return env.ReplaceFile(fsys, filepath.Join(dir, newAccountsFile), content)
}
