// Package access decides who may do what, by the accounts in the log. It changes
// those accounts, and keeps the audit log. Package auth has the rules themselves.
package access

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/metrics"
	"github.com/apogeemq/apogee/internal/store"
)

// Config holds the settings for accounts.
type Config struct {
	// Fallback counts while the log has no account. Nil lets everyone do everything.
	Fallback *auth.Directory
	// MayClose, if set, says why an open broker cannot have its first account.
	MayClose func() error
}

// Host is what a guard needs of the broker.
type Host struct {
	Store *store.Store
	// ReplyTopic is open to everyone's replies.
	ReplyTopic string
	// WouldCreate reports whether a request with a need would make its topic or group.
	WouldCreate func(auth.Need) bool

	Clock   env.Clock
	Log     *slog.Logger
	Metrics *metrics.Set
}

// Guard is safe for concurrent use.
type Guard struct {
	config Config
	host   Host
	// changing lets a change of accounts see all earlier ones applied.
	changing env.SlowMutex

	unsigned unsignedClients
	gathered gatheredEvents
}

// NewGuard returns a guard. KeepAudit must be called for refusals to reach the audit log.
func NewGuard(config Config, host Host) *Guard {
	return &Guard{config: config, host: host, changing: env.NewSlowMutex()}
}

// Accounts returns the accounts that count now, on a leader or not.
func (g *Guard) Accounts() *auth.Directory {
	if logged := g.host.Store.Accounts().Current(); logged != nil {
		return logged
	}
	return g.config.Fallback
}

// Authenticate is Directory.Authenticate, with its refusals audited.
func (g *Guard) Authenticate(accessKey string, from netip.Addr, verify func(secret string) bool) (*auth.Caller, error) {
	accounts := g.Accounts()
	c, err := accounts.Authenticate(accessKey, from, verify)
	if err != nil {
		g.Audit(auth.Unsigned(from), auth.Refusal, accounts.DescribeFailure(accessKey, err))
	}
	return c, err
}

// Allow is the one check of a request, whichever protocol brings it. It also asks for the
// right to create what the request would create, applies rates, and audits a refusal.
func (g *Guard) Allow(c *auth.Caller, needs ...auth.Need) error {
	if accounts := g.Accounts(); !accounts.Open() {
		return g.allow(accounts, c, needs)
	}
	return nil
}

func (g *Guard) allow(accounts *auth.Directory, c *auth.Caller, needs []auth.Need) error {
	rights, err := g.admit(accounts, c)
	for i := 0; err == nil && i < len(needs); i++ {
		err = g.meet(rights, needs[i].Judged())
	}
	if err != nil {
		return g.refuse(c, err)
	}
	if name := rights.Account().Name; c.AccessKey() == "" && name != "" {
		g.unsigned.note(c.Address(), name)
	}
	for _, need := range needs {
		if need.Messages == 0 {
			continue
		}
		if err := rights.Charge(need.Messages, need.Bytes); err != nil {
			g.host.Metrics.Refused("account-rate")
			return g.refuse(c, err)
		}
	}
	return nil
}

func (g *Guard) admit(accounts *auth.Directory, c *auth.Caller) (auth.Rights, error) {
	rights, err := accounts.Admit(c)
	rights.ReplyTopic = g.host.ReplyTopic
	return rights, err
}

func (g *Guard) meet(rights auth.Rights, need auth.Need) error {
	has := rights.On(need.Resource)
	if has&need.Action == 0 {
		return rights.Refusal(need)
	}
	if has&auth.FirstUse == 0 && g.host.WouldCreate(need) {
		need.Action = auth.Create
		return fmt.Errorf("%w, which its first use would do", rights.Refusal(need))
	}
	return nil
}

func (g *Guard) refuse(c *auth.Caller, err error) error {
	g.Audit(c, auth.Refusal, err.Error())
	return err
}

// Sees reports whether the caller is admitted and its needs are met. It leaves no trace,
// so it suits filtering a list, and looking again at a request that has been held.
func (g *Guard) Sees(c *auth.Caller, needs ...auth.Need) bool {
	rights, err := g.admit(g.Accounts(), c)
	return err == nil && !slices.ContainsFunc(needs, func(need auth.Need) bool { return !rights.Meet(need) })
}

// WatchAccounts calls changed at once, and after each change of an account and expiry of a key, until ctx ends.
func (g *Guard) WatchAccounts(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		var expired <-chan time.Time
		next := g.host.Store.Accounts().Changed()
		if expiry := g.Accounts().NextExpiry(time.Now()); !expiry.IsZero() {
			expired = time.After(time.Until(expiry))
		}
		changed()
		select {
		case <-ctx.Done():
		case <-next:
		case <-expired:
		}
	}
}
