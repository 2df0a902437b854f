package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// Self is the caller as the broker sees it.
type Self struct {
	// Open says that there are no accounts, so that everyone is an operator without a name.
	Open      bool      `json:"open"`
	Name      string    `json:"name"`
	Role      auth.Role `json:"role"`
	Namespace string    `json:"namespace,omitempty"`
}

func (a *api) showSelf(r *http.Request) (any, error) {
	accounts := a.broker.Accounts()
	rights, err := accounts.Admit(callerOf(r))
	if err != nil {
		return nil, err
	}
	own := rights.Account()
	self := Self{Open: accounts.Open(), Name: own.Name, Role: own.Role}
	if owner := accounts.Account(own.Owner()); owner != nil {
		self.Namespace = owner.Namespace
	}
	return self, nil
}

// AccountPage is part of the list of accounts, which has no secrets.
type AccountPage struct {
	Accounts []auth.Account `json:"accounts"`
	Paging
}

// managed returns the names of the caller's accounts, and what finds one.
func (a *api) managed(r *http.Request, deletedToo bool) (names []string, find func(string) (*auth.Account, error), err error) {
	accounts, err := a.broker.AccountVersions(callerOf(r))
	for _, account := range accounts {
		names = append(names, account.Name)
	}
	return names, func(name string) (*auth.Account, error) {
		if i, found := slices.BinarySearch(names, name); found && (deletedToo || !accounts[i].Deleted) {
			return &accounts[i], nil
		}
		return nil, nil
	}, err
}

func (a *api) listAccounts(r *http.Request) (any, error) {
	q := queryOf(r)
	names, find, err := a.managed(r, q.flag("deleted"))
	if err != nil {
		return nil, err
	}
	accounts, paging, err := pageOfNames(q, names, find)
	return AccountPage{accounts, paging}, err
}

func (a *api) showAccount(r *http.Request) (any, error) {
	_, find, err := a.managed(r, false)
	if err != nil {
		return nil, err
	}
	if account, _ := find(r.PathValue("account")); account != nil {
		return account, nil
	}
	return nil, errNoAccount(r)
}

func errNoAccount(r *http.Request) error {
	return fmt.Errorf("%w: %.140q", access.ErrNoAccount, r.PathValue("account"))
}

// createAccount may be repeated. The caller makes the keys, so that every broker group gets the same.
func (a *api) createAccount(r *http.Request, wish auth.Account) (any, error) {
	result := "created"
	err := a.broker.ChangeAccount(callerOf(r), r.PathValue("account"), func(account *auth.Account, exists bool) error {
		wish.Name, wish.Deleted = account.Name, false
		if wish.Role == "" {
			if wish.Role = auth.RoleMain; strings.Contains(wish.Name, ":") {
				wish.Role = auth.RoleSub
			}
		}
		if exists && len(auth.Differences(account, &wish)) > 0 {
			return fmt.Errorf("%w: account %s; change that one, or choose another name", broker.ErrExists, account.Name)
		}
		if *account = wish; exists {
			result = "unchanged"
		}
		return nil
	})
	return Done{result}, err
}

// AccountChange leaves alone what it leaves out.
type AccountChange struct {
	Disabled    *bool           `json:"disabled,omitempty"`
	Namespace   *string         `json:"namespace,omitempty"`
	Unsigned    *[]netip.Prefix `json:"unsigned,omitempty"`
	MessageRate *int64          `json:"messageRate,omitempty"`
	ByteRate    *int64          `json:"byteRate,omitempty"`

	// Rules replaces all rules, before the other two have their turn.
	Rules       *[]auth.Rule `json:"rules,omitempty"`
	AddRules    []auth.Rule  `json:"addRules,omitempty"`
	RemoveRules []auth.Rule  `json:"removeRules,omitempty"`

	// AddKey adds a key, or replaces the one with its id. With OthersExpire, it is a rotation.
	AddKey       *auth.Key `json:"addKey,omitempty"`
	OthersExpire time.Time `json:"othersExpire,omitzero"`
	DisableKey   string    `json:"disableKey,omitempty"`
	EnableKey    string    `json:"enableKey,omitempty"`
	DeleteKey    string    `json:"deleteKey,omitempty"`
}

// ApplyTo makes the change in an account.
func (c *AccountChange) ApplyTo(a *auth.Account) error {
	set(&a.Disabled, c.Disabled)
	set(&a.Namespace, c.Namespace)
	set(&a.Unsigned, c.Unsigned)
	set(&a.Rate.Messages, c.MessageRate)
	set(&a.Rate.Bytes, c.ByteRate)
	set(&a.Rules, c.Rules)
	a.Rules = auth.RulesWithout(slices.Concat(a.Rules, c.AddRules), c.RemoveRules)

	if c.AddKey != nil {
		a.Keys = slices.DeleteFunc(a.Keys, func(k auth.Key) bool { return k.ID == c.AddKey.ID || k.HasExpired() })
		for i := range a.Keys {
			if k := &a.Keys[i]; !c.OthersExpire.IsZero() && (k.Expires.IsZero() || k.Expires.After(c.OthersExpire)) {
				k.Expires = c.OthersExpire
			}
		}
		a.Keys = append(a.Keys, *c.AddKey)
	}
	for _, id := range []string{c.EnableKey, c.DisableKey, c.DeleteKey} {
		if key := a.Key(id); key != nil {
			key.Disabled = id == c.DisableKey
		} else if id != "" {
			return fmt.Errorf("%w: account %s has no such access key; see `apogee account show`", broker.ErrInvalid, a.Name)
		}
	}
	a.Keys = slices.DeleteFunc(a.Keys, func(k auth.Key) bool { return k.ID == c.DeleteKey })
	return nil
}

func (a *api) changeAccount(r *http.Request, wish AccountChange) (any, error) {
	result := "changed"
	err := a.broker.ChangeAccount(callerOf(r), r.PathValue("account"), func(account *auth.Account, exists bool) error {
		if !exists {
			return errNoAccount(r)
		}
		old := account.Clone()
		err := wish.ApplyTo(account)
		if len(auth.Differences(&old, account)) == 0 {
			result = "unchanged"
		}
		return err
	})
	return Done{result}, err
}

func (a *api) deleteAccount(r *http.Request) (any, error) {
	return Done{"deleted"}, a.broker.DeleteAccount(callerOf(r), r.PathValue("account"))
}
