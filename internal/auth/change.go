package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

const (
	maxAccounts    = 10_000
	maxSubAccounts = 500
	// RemembersDeleted is how long a broker group may miss a deletion and still be told of it.
	RemembersDeleted = 90 * 24 * time.Hour
)

// Manages reports whether the caller may see and change the account of a name, which need not exist.
func (r Rights) Manages(name string) bool {
	own := r.Account()
	return own.Role == RoleOperator || own.Role == RoleMain && (&Account{Name: name}).Owner() == own.Name
}

// MayChange refuses what only operators may change of an account that the caller manages.
func (r Rights) MayChange(old, next *Account) error {
	butForKeys := *next
	butForKeys.Keys = old.Keys
	chosenID := func(k Key) bool { return old.Key(k.ID) == nil && !randomKeyID.MatchString(k.ID) }
	var what string
	switch own := r.Account(); {
	case own.Role == RoleOperator:
		return nil
	case r.standing.Key == nil: // Or a client could give itself a key that outlasts the mapping of its address.
		what = "change accounts without credentials"
	case !slices.Equal(old.Unsigned, next.Unsigned) && !next.Deleted:
		what = "map unsigned clients to an account"
	case slices.ContainsFunc(next.Keys, chosenID): // A refusal would tell which keys others have.
		what = "choose an access key"
	case next.Name == own.Name && len(Differences(old, &butForKeys)) > 0:
		what = "change more of a main account than its keys"
	default:
		return nil
	}
	return fmt.Errorf("%w: only an operator may %s", ErrDenied, what)
}

// Tombstone returns what is left of the account once it is deleted.
func (a *Account) Tombstone() Account {
	return Account{Name: a.Name, Role: a.Role, Namespace: a.Namespace, Revision: a.Revision, Deleted: true}
}

// With returns the directory as it would be with some accounts added or replaced.
func (d *Directory) With(accounts ...Account) *Directory {
	entries := map[string]*entry{}
	if !d.Open() {
		for name, e := range d.accounts {
			if !e.Forgotten() {
				entries[name] = e
			}
		}
	}
	for _, a := range accounts {
		entries[a.Name] = newEntry(a, new(usage))
	}
	return directoryOf(entries)
}

// Forgotten reports whether the account was deleted long enough ago to be left out.
func (a *Account) Forgotten() bool { return a.Deleted && time.Since(a.Changed) > RemembersDeleted }

// Validate says why the accounts do not fit together.
func (d *Directory) Validate() error {
	if len(d.accounts) > maxAccounts {
		return fmt.Errorf("a broker holds %d accounts at most, with those deleted in the last 90 days", maxAccounts)
	}
	namespaces, ranges, subs, operable := map[string]string{}, map[netip.Prefix]string{}, map[string]int{}, false
	for name, e := range d.accounts {
		if parent := e.Parent(); parent != "" {
			if subs[parent]++; subs[parent] > maxSubAccounts {
				return fmt.Errorf("an account has %d sub-accounts at most, with those deleted in the last 90 days", maxSubAccounts)
			}
			if p := d.accounts[parent]; !e.Deleted && (p == nil || p.Deleted || p.Role != RoleMain) {
				return fmt.Errorf("the sub-account %s needs a main account %s; create that first, and delete it last", name, parent)
			}
		}
		if e.Deleted {
			continue
		}
		if other, taken := namespaces[e.Namespace]; taken && e.Namespace != "" {
			return fmt.Errorf("%s and %s cannot both own the namespace %s; share it by a rule", min(name, other), max(name, other), e.Namespace)
		}
		namespaces[e.Namespace] = name
		for _, from := range e.Unsigned {
			if other, taken := ranges[from]; taken && other != name {
				return fmt.Errorf("unsigned clients from %s cannot be both %s and %s", from, min(name, other), max(name, other))
			}
			ranges[from] = name
		}
		for _, key := range e.Keys {
			if d.keys[key.ID].holder != e {
				return fmt.Errorf("the access key %s is in use; choose another", key.ID)
			}
			operable = operable || e.Role == RoleOperator && !e.Disabled && !key.Disabled && key.Expires.IsZero()
		}
	}
	if !operable {
		return errors.New("there must be an operator with a key that does not expire, or nobody could manage accounts; make one first, as `apogee account init` does")
	}
	return nil
}
