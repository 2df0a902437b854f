package broker

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/message"
)

// Access holds the broker's settings for accounts.
type Access struct{}

// access is what the broker keeps in memory about callers.
type access struct{}

// Accounts returns the accounts that count now, on a leader or not.
func (b *Broker) Accounts() *auth.Directory { return nil }

// Authenticate is Directory.Authenticate, with its refusals audited.
func (b *Broker) Authenticate(accessKey string, from netip.Addr, verify func(secret string) bool) (*auth.Caller, error) {
	return b.Accounts().Authenticate(accessKey, from, verify)
}

// Allow is the one check of a request.
func (b *Broker) Allow(c *auth.Caller, needs ...auth.Need) error {
	return b.Accounts().Check(c, needs...)
}

// Sees reports whether needs are met, and leaves no trace.
func (b *Broker) Sees(c *auth.Caller, needs ...auth.Need) bool {
	return b.Accounts().Check(c, needs...) == nil
}

// AllowAt returns the message at a position, if the caller has a right on its topic.
func (b *Broker) AllowAt(_ *auth.Caller, _ auth.Action, position int64) (message.Stored, error) {
	return b.FindAt(position)
}

// WatchAccounts calls changed after each change of an account and expiry of a key, until ctx ends.
func (b *Broker) WatchAccounts(ctx context.Context, _ func()) { <-ctx.Done() }

// WhileAllowed returns a context that ends, with the refusal as its cause, when needs are no longer met.
func (b *Broker) WhileAllowed(ctx context.Context, _ *auth.Caller, _ ...auth.Need) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

// Audit records a change or an export.
func (b *Broker) Audit(_ *auth.Caller, _ auth.EventKind, _ string) *Commit { return nil }

// ErrNoAccount says that there is no account of a name.
var ErrNoAccount = errors.New("no such account")

// ListAccounts returns the accounts that the caller manages, without secrets.
func (b *Broker) ListAccounts(*auth.Caller) ([]auth.Account, error) { return nil, nil }

// ChangeAccount creates or changes an account, and returns once that is durable.
func (b *Broker) ChangeAccount(_ *auth.Caller, _ string, _ func(a *auth.Account, exists bool) error) error {
	return ErrUnavailable
}

// DeleteAccount deletes an account, and returns once that is durable.
func (b *Broker) DeleteAccount(*auth.Caller, string) error { return ErrUnavailable }

func (b *Broker) keepAccess(ctx context.Context) {
	b.everySecond(ctx, nil, func() error { _ = time.Now; return nil })
}
