package servertest

import (
	"net/http"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
)

// Root is the name of the operator.
const Root = "root"

// Key returns the one key of an account from Account: key-NAME, with the secret hush-NAME.
func Key(account string) *auth.Key {
	id := strings.ReplaceAll(account, ":", ".")
	return &auth.Key{ID: "key-" + id, Secret: auth.Secret("hush-" + id)}
}

// Account gives a main account the namespace of its name.
func Account(name string, role auth.Role, rules ...string) auth.Account {
	a := auth.Account{Name: name, Role: role, Keys: []auth.Key{*Key(name)}}
	if role == auth.RoleMain {
		a.Namespace = name
	}
	for _, text := range rules {
		rule, err := auth.ParseRule(text)
		if err != nil {
			panic(err)
		}
		a.Rules = append(a.Rules, rule)
	}
	return a
}

// GiveAccounts makes or replaces Root and the others.
func (r *Rig) GiveAccounts(accounts ...auth.Account) {
	r.Helper()
	file := auth.File{Version: auth.FileVersion, Accounts: append(accounts, Account(Root, auth.RoleOperator))}
	_, err := adminclient.Call[admin.Done](r.Context(), r.API(), http.MethodPost, "accounts", file)
	r.Must(err)
}
