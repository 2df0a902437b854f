package auth

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"
)

// Directory is all accounts at one moment. It never changes. Nil is the directory of
// a broker that has no accounts and lets everyone do everything; an empty one admits nobody.
type Directory struct {
	serial     uint64
	accounts   map[string]*entry
	keys       map[string]heldKey
	namespaces map[string]*entry // Also those of deleted accounts, whose messages may remain.
	unsigned   []mapping         // The narrowest first.
}

// entry is an account, ready to be judged.
type entry struct {
	Account
	rules ruleSet
	usage *usage
}

type heldKey struct {
	*Key
	holder *entry
}

type mapping struct {
	from netip.Prefix
	to   *entry
}

func newEntry(a Account, u *usage) *entry { return &entry{a, newRuleSet(a.Rules), u} }

// NewDirectory returns the directory of some accounts.
func NewDirectory(accounts ...Account) *Directory {
	entries := map[string]*entry{}
	for _, a := range accounts {
		entries[a.Name] = newEntry(a, new(usage))
	}
	return directoryOf(entries)
}

var directories atomic.Uint64

func directoryOf(entries map[string]*entry) *Directory {
	d := &Directory{serial: directories.Add(1), accounts: entries, keys: map[string]heldKey{}, namespaces: map[string]*entry{}}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		if e.Namespace != "" && (!e.Deleted || d.namespaces[e.Namespace] == nil) {
			d.namespaces[e.Namespace] = e
		}
		for i := range e.Keys {
			d.keys[e.Keys[i].ID] = heldKey{&e.Keys[i], e}
		}
		for _, from := range e.Unsigned {
			d.unsigned = append(d.unsigned, mapping{from, e})
		}
	}
	slices.SortStableFunc(d.unsigned, func(a, b mapping) int { return b.from.Bits() - a.from.Bits() })
	return d
}

// Open reports whether everyone may do everything, so that no signature need be looked at.
func (d *Directory) Open() bool { return d == nil }

// All returns the accounts by name, with their secrets, and what is left of deleted ones.
// Their lists must not be changed.
func (d *Directory) All() (accounts []Account) {
	if d.Open() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(d.accounts)) {
		accounts = append(accounts, d.accounts[name].Account)
	}
	return accounts
}

// Account returns an account that must not be changed, or nil. It may be a deleted one.
func (d *Directory) Account(name string) *Account {
	if d.Open() || d.accounts[name] == nil {
		return nil
	}
	return &d.accounts[name].Account
}

// OwnerOf returns the name of the main account in whose namespace a topic or group lies, or nothing.
func (d *Directory) OwnerOf(name string) string {
	if d.Open() {
		return ""
	}
	if e := d.namespaces[namespaceOf(OnGroup(See, OnTopic(See, name).Judged().Name).Judged().Name)]; e != nil {
		return e.Name
	}
	return ""
}

// errWrongKey does not tell an unknown key from a wrong secret. Nor does it repeat
// the key, which is the secret if the two were swapped.
var errWrongKey = fmt.Errorf("%w: the access key is unknown or its secret is wrong (after many wrong ones, an address has one try a second)", ErrUnauthenticated)

// Authenticate returns the caller who claims an access key, if verify accepts its secret.
// In an open directory verify is not called, and the caller is an unsigned one.
func (d *Directory) Authenticate(accessKey string, from netip.Addr, verify func(secret string) bool) (*Caller, error) {
	c := Unsigned(from)
	if d.Open() {
		return c, nil
	}
	key, known := d.keys[accessKey]
	if !known {
		verifyNothing(verify)
		return nil, errWrongKey
	}
	if !key.holder.usage.guesses.try(key.Secret, c.address, verify) {
		return nil, errWrongKey
	}
	c.key, c.secret = key.ID, key.Secret
	if _, err := d.admit(c); err != nil {
		return nil, err
	}
	return c, nil
}

// DescribeFailure adds to an error of Authenticate, for the audit log, whose key was claimed.
func (d *Directory) DescribeFailure(accessKey string, err error) string {
	if key, known := d.keys[accessKey]; known {
		return fmt.Sprintf("%v (key %s of account %s)", err, key.ID, key.holder.Name)
	}
	return err.Error()
}

// find returns the account that a caller speaks for, even if it is refused, or nil.
func (d *Directory) find(c *Caller) heldKey {
	if c.AccessKey() != "" {
		if key := d.keys[c.key]; key.Key != nil && key.Secret == c.secret {
			return key
		}
		return heldKey{}
	}
	for _, m := range d.unsigned {
		if m.from.Contains(c.Address()) {
			return heldKey{holder: m.to}
		}
	}
	return heldKey{}
}

var (
	errUnsigned = fmt.Errorf("%w: this broker needs an access key and its secret; see `apogee account --help`", ErrUnauthenticated)
	errNoOne    = fmt.Errorf("%w: this broker has no account yet, and admits nobody; give the cluster's secret, and see `apogee account init --help`", ErrUnauthenticated)
	errKeyGone  = fmt.Errorf("%w: the access key has been deleted, or given another secret", ErrUnauthenticated)
	errKeyOff   = fmt.Errorf("%w: the access key is disabled or has expired", ErrUnauthenticated)
	errDisabled = fmt.Errorf("%w: the account is disabled", ErrUnauthenticated)
)

// NameOf returns the name of the account that a caller speaks for, admitted or not, or nothing.
func (d *Directory) NameOf(c *Caller) string {
	if c != nil && c.trusted != "" {
		return c.trusted
	}
	if d.Open() {
		return ""
	}
	if e := d.find(c).holder; e != nil {
		return e.Name
	}
	return ""
}

// TenantOf returns the name of an admitted caller's account, or of its parent. Shares of the broker go by it.
func (d *Directory) TenantOf(c *Caller) string {
	if s, err := d.admit(c); err == nil {
		return s.holder.Owner()
	}
	return ""
}

// NextExpiry returns when the next key expires, or the zero time.
func (d *Directory) NextExpiry(now time.Time) (next time.Time) {
	if d.Open() {
		return next
	}
	for _, key := range d.keys {
		if key.Expires.After(now) && (next.IsZero() || key.Expires.Before(next)) {
			next = key.Expires
		}
	}
	return next
}
