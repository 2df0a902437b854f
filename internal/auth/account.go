package auth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Role says where an account's rights come from.
type Role string

// The roles. The rules that deny hold for each of them.
const (
	// RoleOperator may do everything.
	RoleOperator Role = "operator"
	// RoleMonitor sees all names and figures, and no message.
	RoleMonitor Role = "monitor"
	// RoleMain may do everything in its namespace, and what its rules allow elsewhere.
	RoleMain Role = "main"
	// RoleSub may do what both its rules and its parent's rights allow. It is named PARENT:NAME.
	RoleSub Role = "sub"
)

const (
	maxKeys                      = 8
	maxSubRules                  = 100
	maxRules                     = 1000
	rangesPerRule                = 4
	minSecretSize, maxSecretSize = 6, 256
)

// Account is someone who may use the broker.
type Account struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Namespace makes a main account the owner of the topics and groups named NAMESPACE%….
	Namespace string `json:"namespace,omitempty"`
	Disabled  bool   `json:"disabled,omitempty"`
	Keys      []Key  `json:"keys,omitempty"`
	Rules     []Rule `json:"rules,omitempty"`
	// Unsigned are the ranges from which a request without credentials counts as this account's.
	Unsigned []netip.Prefix `json:"unsigned,omitempty"`
	Rate     Rate           `json:"rate,omitzero"`

	// Revision counts changes, so that broker groups can tell which of them has missed one.
	Revision int64     `json:"revision"`
	Changed  time.Time `json:"changed,omitzero"`
	Stamps   Stamps    `json:"stamps,omitempty"` // Never changed in place.
	// Deleted marks what is left of an account, lest a group that missed the deletion bring it back.
	Deleted bool `json:"deleted,omitempty"`
}

// Rate bounds what an account and its sub-accounts send to one broker group in a second. 0 means no bound.
type Rate struct {
	Messages int64 `json:"messages,omitempty"`
	Bytes    int64 `json:"bytes,omitempty"`
}

// Key is an access key with its secret.
type Key struct {
	ID       string `json:"id"`
	Secret   Secret `json:"secret,omitempty"`
	Disabled bool   `json:"disabled,omitempty"`
	// Expires is the end of a rotation's overlap.
	Expires time.Time `json:"expires,omitzero"`
}

// Secret is text that fmt does not print.
type Secret string

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "(secret)") }

// NewKey returns a random key.
func NewKey() Key { return Key{ID: "AK" + rand.Text()[:18], Secret: Secret(rand.Text())} }

// HasExpired reports whether the key's overlap has run out.
func (k *Key) HasExpired() bool { return !k.Expires.IsZero() && !time.Now().Before(k.Expires) }

// Parent returns the name of a sub-account's main account, or nothing.
func (a *Account) Parent() string { return a.Name[:max(strings.IndexByte(a.Name, ':'), 0)] }

// Owner returns the name of the account's parent, or else its own.
func (a *Account) Owner() string { return cmp.Or(a.Parent(), a.Name) }

// Key returns the key with an id, or nil.
func (a *Account) Key(id string) *Key {
	if i := slices.IndexFunc(a.Keys, func(k Key) bool { return k.ID == id }); i >= 0 {
		return &a.Keys[i]
	}
	return nil
}

// Clone returns a copy whose lists can be changed.
func (a *Account) Clone() Account {
	c := *a
	c.Keys, c.Rules, c.Unsigned = slices.Clone(a.Keys), slices.Clone(a.Rules), slices.Clone(a.Unsigned)
	return c
}

// Public returns a copy without secrets.
func (a *Account) Public() Account {
	c := a.Clone()
	for i := range c.Keys {
		c.Keys[i].Secret = ""
	}
	return c
}

var (
	legalName      = regexp.MustCompile(`^\w[\w.@-]{0,63}(:\w[\w.@-]{0,63})?$`)
	legalNamespace = regexp.MustCompile(`^[\w|-]{0,100}$`)
	legalKeyID     = regexp.MustCompile(`^[!-9;-~]{1,128}$`)
	randomKeyID    = regexp.MustCompile(`^AK[A-Z2-7]{18}$`)
)

// Validate says what is wrong with an account, taken by itself.
func (a *Account) Validate() error {
	switch {
	case !legalName.MatchString(a.Name):
		return fmt.Errorf("the name %.140q must be 1 to 64 letters, digits and _.@-, or PARENT:NAME for a sub-account", a.Name)
	case !slices.Contains([]Role{RoleOperator, RoleMonitor, RoleMain, RoleSub}, a.Role):
		return fmt.Errorf("the role %.20q must be operator, monitor, main or sub", a.Role)
	case (a.Role == RoleSub) != (a.Parent() != ""):
		return errors.New("sub-accounts, and only they, are named PARENT:NAME")
	case a.Namespace != "" && a.Role != RoleMain:
		return errors.New("only a main account has a namespace")
	case !legalNamespace.MatchString(a.Namespace):
		return fmt.Errorf("the namespace %.110q must be up to 100 letters, digits and |_-", a.Namespace)
	case a.Deleted && len(a.Keys)+len(a.Rules)+len(a.Unsigned) > 0:
		return errors.New("a deleted account has no keys, rules or ranges")
	case a.Rate.Messages < 0 || a.Rate.Bytes < 0:
		return errors.New("a rate cannot be negative; 0 lifts it")
	}
	return cmp.Or(a.validateKeys(), a.validateRules(), checkRanges(a.Unsigned))
}

func (a *Account) validateKeys() error {
	if len(a.Keys) > maxKeys {
		return fmt.Errorf("an account has %d keys at most; delete one", maxKeys)
	}
	for i := range a.Keys {
		switch k := &a.Keys[i]; {
		case !legalKeyID.MatchString(k.ID):
			return errors.New("an access key has 1 to 128 ASCII characters, without spaces and colons")
		case len(k.Secret) < minSecretSize || len(k.Secret) > maxSecretSize:
			return fmt.Errorf("a secret has %d to %d bytes", minSecretSize, maxSecretSize)
		case a.Key(k.ID) != k:
			return fmt.Errorf("the access key %s is there twice", k.ID)
		}
	}
	return nil
}

func (a *Account) mostRules() int {
	if a.Role == RoleSub {
		return maxSubRules
	}
	return maxRules
}

func (a *Account) validateRules() error {
	ranges := 0
	for _, r := range a.Rules {
		if err := r.Validate(); err != nil {
			return fmt.Errorf("in the rule %.300q, %w", r, err)
		}
		if !r.Deny && (a.Role == RoleOperator || a.Role == RoleMonitor) {
			return fmt.Errorf("the rights of the role %s are fixed, so its rules can only deny", a.Role)
		}
		ranges += len(r.From)
	}
	if most := a.mostRules(); len(a.Rules) > most || ranges > most*rangesPerRule {
		return fmt.Errorf("such an account has %d rules with %d address ranges at most; use prefixes", most, most*rangesPerRule)
	}
	return nil
}
