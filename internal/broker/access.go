package broker

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/message"
)

// Access holds the broker's settings for accounts.
type Access struct {
	// Fallback counts while the log has no account. Nil lets everyone do everything.
	Fallback *auth.Directory
	// MayClose, if set, says why an open broker cannot have its first account.
	MayClose func() error
}

// access is what the broker keeps in memory about callers.
type access struct {
	prepare    sync.Once
	replyTopic string
	// changing lets a change of accounts see all earlier ones applied.
	changing env.SlowMutex

	unsigned unsignedClients
	gathered gatheredEvents
}

func (b *Broker) prepared() *access {
	a := &b.access
	a.prepare.Do(func() { a.replyTopic, a.changing = b.replyTopic(), env.NewSlowMutex() })
	return a
}

// Accounts returns the accounts that count now, on a leader or not.
func (b *Broker) Accounts() *auth.Directory {
	if logged := b.store.Accounts().Current(); logged != nil {
		return logged
	}
	return b.config.Access.Fallback
}

// Authenticate is Directory.Authenticate, with its refusals audited.
func (b *Broker) Authenticate(accessKey string, from netip.Addr, verify func(secret string) bool) (*auth.Caller, error) {
	accounts := b.Accounts()
	c, err := accounts.Authenticate(accessKey, from, verify)
	if err != nil {
		b.Audit(auth.Unsigned(from), auth.Refusal, accounts.DescribeFailure(accessKey, err))
	}
	return c, err
}

// Allow is the one check of a request, whichever protocol brings it. It also asks for the
// right to create what the request would create, applies rates, and audits a refusal.
func (b *Broker) Allow(c *auth.Caller, needs ...auth.Need) error {
	if accounts := b.Accounts(); !accounts.Open() {
		return b.allow(accounts, c, needs)
	}
	return nil
}

func (b *Broker) allow(accounts *auth.Directory, c *auth.Caller, needs []auth.Need) error {
	rights, err := b.admit(accounts, c)
	for i := 0; err == nil && i < len(needs); i++ {
		err = b.meet(rights, needs[i].Judged())
	}
	if err != nil {
		return b.refuse(c, err)
	}
	if name := rights.Account().Name; c.AccessKey() == "" && name != "" {
		b.access.unsigned.note(c.Address(), name)
	}
	for _, need := range needs {
		if need.Messages == 0 {
			continue
		}
		if err := rights.Charge(need.Messages, need.Bytes); err != nil {
			b.Metrics().Refused("account-rate")
			return b.refuse(c, err)
		}
	}
	return nil
}

func (b *Broker) admit(accounts *auth.Directory, c *auth.Caller) (auth.Rights, error) {
	rights, err := accounts.Admit(c)
	rights.ReplyTopic = b.prepared().replyTopic
	return rights, err
}

func (b *Broker) meet(rights auth.Rights, need auth.Need) error {
	has := rights.On(need.Resource)
	if has&need.Action == 0 {
		return rights.Refusal(need)
	}
	if has&auth.FirstUse == 0 && b.wouldCreate(need) {
		need.Action = auth.Create
		return fmt.Errorf("%w, which its first use would do", rights.Refusal(need))
	}
	return nil
}

func (b *Broker) wouldCreate(need auth.Need) bool {
	switch {
	case need.Kind == auth.Topics && need.Action == auth.Publish:
		return b.config.AutoCreate && need.Name != b.access.replyTopic && b.store.Topic(need.Name) == nil && !slices.Contains(b.traceTopics(), need.Name)
	case need.Kind == auth.Groups && need.Action == auth.Subscribe:
		_, exists := b.store.Group(need.Name)
		return !exists
	}
	return false
}

func (b *Broker) refuse(c *auth.Caller, err error) error {
	b.Audit(c, auth.Refusal, err.Error())
	return err
}

// Sees reports whether the caller is admitted and its needs are met. It leaves no trace,
// so it suits filtering a list, and looking again at a request that has been held.
func (b *Broker) Sees(c *auth.Caller, needs ...auth.Need) bool {
	rights, err := b.admit(b.Accounts(), c)
	return err == nil && !slices.ContainsFunc(needs, func(need auth.Need) bool { return !rights.Meet(need) })
}

// AllowAt returns the message at a position, if the caller has a right on its topic.
// The caller cannot tell a refusal from a position without a message.
func (b *Broker) AllowAt(c *auth.Caller, action auth.Action, position int64) (message.Stored, error) {
	if err := b.Allow(c); err != nil {
		return nil, err
	}
	m, err := b.existingAt(position)
	if err != nil {
		return nil, err
	}
	if m != nil {
		need := auth.OnTopic(action, string(m.Topic()))
		// Everyone publishes there, so that right says nothing of whose a message is.
		if action&auth.Publish != 0 && (auth.IsShared(need.Name) || need.Name == b.prepared().replyTopic) {
			need.Action = action&^auth.Publish | auth.Subscribe
		}
		if b.Sees(c, need) {
			return m, nil
		}
		b.Audit(c, auth.Refusal, fmt.Sprintf("%v: it may not %v, and asked by position", auth.ErrDenied, need.Judged()))
	}
	return nil, fmt.Errorf("%w at position %d: it has expired, its topic is deleted, or the id is from another broker or account", ErrNoMessage, position)
}

// WatchAccounts calls changed at once, and after each change of an account and expiry of a key, until ctx ends.
func (b *Broker) WatchAccounts(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		var expired <-chan time.Time
		next := b.store.Accounts().Changed()
		if expiry := b.Accounts().NextExpiry(time.Now()); !expiry.IsZero() {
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
