package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// ErrNoAccount says that there is no account of a name.
var ErrNoAccount = errors.New("no such account")

// ErrInDoubt says that a change was proposed, and that its outcome is unknown.
var ErrInDoubt = errors.New("the change may or may not have been made; look before you repeat it")

// ListAccounts returns the accounts that the caller manages, without secrets.
func (g *Guard) ListAccounts(c *auth.Caller) ([]auth.Account, error) {
	all, err := g.AccountVersions(c)
	return slices.DeleteFunc(all, func(a auth.Account) bool { return a.Deleted }), err
}

// AccountVersions is ListAccounts with what is left of deleted ones.
func (g *Guard) AccountVersions(c *auth.Caller) (managed []auth.Account, err error) {
	accounts := g.Accounts()
	rights, err := accounts.Admit(c)
	if err != nil {
		return nil, g.refuse(c, err)
	}
	for _, a := range accounts.All() {
		if rights.Manages(a.Name) {
			managed = append(managed, a.Public())
		}
	}
	return managed, nil
}

// ChangeAccount creates or changes an account, and returns once that is durable.
// An account that does not exist comes to change with only its name.
func (g *Guard) ChangeAccount(c *auth.Caller, name string, change func(a *auth.Account, exists bool) error) error {
	_, err := g.changeAccounts(c, false, func(rights auth.Rights, logged *auth.Directory) ([]auth.Account, error) {
		if !rights.Manages(name) {
			return nil, fmt.Errorf("%w: account %s may not manage account %.140q", auth.ErrDenied, rights.Account().Name, name)
		}
		old := logged.Account(name)
		exists := old != nil && !old.Deleted
		if !exists {
			old = &auth.Account{Name: name}
		}
		next := old.Clone()
		if err := change(&next, exists); err != nil {
			return nil, err
		}
		next.Name = name
		return []auth.Account{next}, rights.MayChange(old, &next)
	})
	return err
}

// DeleteAccount deletes an account, and returns once that is durable. Its topics and groups stay.
func (g *Guard) DeleteAccount(c *auth.Caller, name string) error {
	return g.ChangeAccount(c, name, func(a *auth.Account, exists bool) error {
		if !exists {
			return fmt.Errorf("%w: %.140q", ErrNoAccount, name)
		}
		*a = a.Tombstone()
		return nil
	})
}

// PutAccounts creates or replaces accounts for an operator, all or none. Each keeps the keys
// that its new version does not name. It returns how many have changed.
func (g *Guard) PutAccounts(c *auth.Caller, accounts []auth.Account) (int, error) {
	return g.changeAccounts(c, false, func(rights auth.Rights, logged *auth.Directory) (next []auth.Account, err error) {
		for _, a := range accounts {
			next = append(next, a.Over(logged.Account(a.Name)))
		}
		return next, rights.Check(auth.OperateCluster)
	})
}

// MergeAccounts takes in, for an operator, the changes that another broker group's accounts have and its own lack.
func (g *Guard) MergeAccounts(c *auth.Caller, accounts []auth.Account) (int, error) {
	return g.changeAccounts(c, true, func(rights auth.Rights, logged *auth.Directory) (next []auth.Account, err error) {
		for _, a := range accounts {
			if own := logged.Account(a.Name); own != nil {
				if a = auth.Merge(&a, own); a.Revision == own.Revision && len(auth.Differences(own, &a)) == 0 {
					continue
				}
			} else if a.Forgotten() {
				continue
			}
			next = append(next, a)
		}
		return next, rights.Check(auth.OperateCluster)
	})
}

// LoggedAccounts is Accounts without the fallback.
func (g *Guard) LoggedAccounts() *auth.Directory { return g.host.Store.Accounts().Current() }

// changeAccounts writes the versions that decide returns. Copies keep their revisions.
func (g *Guard) changeAccounts(c *auth.Caller, copies bool, decide func(auth.Rights, *auth.Directory) ([]auth.Account, error)) (changed int, err error) {
	g.changing.Lock()
	defer g.changing.Unlock()

	// From here on, the applied accounts are all that there are, for as long as the epoch lasts.
	var epoch uint64
	err = g.host.Store.ChangeAndWait(func(d *store.Draft) error {
		epoch = d.Epoch()
		return nil
	})
	if err != nil || g.host.Store.StandingIn() {
		return 0, fmt.Errorf("%w, so no account was changed", store.ErrReadOnly)
	}
	logged := g.LoggedAccounts()
	rights, err := g.Accounts().Admit(c)
	var versions []auth.Account
	if err == nil {
		versions, err = decide(rights, logged)
	}
	if errors.Is(err, auth.ErrDenied) || errors.Is(err, auth.ErrUnauthenticated) {
		return 0, g.refuse(c, err)
	}
	if err != nil {
		return 0, err
	}
	changes, err := planAccounts(logged, versions, copies)
	if len(changes) == 0 {
		return 0, err
	}
	if mayClose := g.config.MayClose; mayClose != nil && g.Accounts().Open() {
		if err := mayClose(); err != nil {
			return 0, fmt.Errorf("%w: %w", refusal.ErrForbidden, err)
		}
	}
	return len(changes), g.writeAccounts(c, epoch, logged, changes)
}

type accountChange struct {
	next auth.Account
	what string
}

func planAccounts(logged *auth.Directory, versions []auth.Account, copies bool) (changes []accountChange, err error) {
	for _, next := range versions {
		if err := next.Validate(); err != nil {
			return nil, fmt.Errorf("%w: account %.140q: %w", refusal.ErrInvalid, next.Name, err)
		}
		old := logged.Account(next.Name)
		if old == nil {
			old = new(auth.Account)
		}
		differences := auth.Differences(old, &next)
		switch {
		case copies:
			differences = append(differences, "copied from another broker group")
		case len(differences) == 0: // So a change may be repeated for the groups that missed it.
			continue
		default:
			next.Succeed(old, time.Now())
		}
		changes = append(changes, accountChange{next, fmt.Sprintf("account %s: %s", next.Name, strings.Join(differences, "; "))})
	}
	if len(changes) == 0 {
		return nil, nil
	}
	if err := logged.With(versions...).Validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", refusal.ErrInvalid, err)
	}
	return changes, nil
}

// writeAccounts puts the changes and their audit into one entry.
func (g *Guard) writeAccounts(c *auth.Caller, epoch uint64, logged *auth.Directory, changes []accountChange) error {
	events, in := make([]auth.Event, len(changes)), operatorChanges
	for i, change := range changes {
		events[i], in = g.event(c, auth.Change, change.what)
	}
	forgotten := slices.DeleteFunc(logged.All(), func(a auth.Account) bool { return !a.Forgotten() })
	commit, err := g.host.Store.Change(func(d *store.Draft) (err error) {
		if d.Epoch() != epoch {
			return store.ErrReadOnly
		}
		for _, a := range forgotten {
			d.Delete(store.Accounts.Key().Text(a.Name))
		}
		for i, change := range changes {
			err = errors.Join(err, store.Accounts.Put(d, store.Accounts.Key().Text(change.next.Name), change.next), appendEvent(d, in, events[i]))
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := commit.Wait(); err != nil {
		return errors.Join(ErrInDoubt, err)
	}
	for _, e := range events {
		g.logEvent(e)
	}
	return nil
}
