package console

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
)

var accountRoles = map[auth.Role]phrase{
	auth.RoleOperator: say("Operator"),
	auth.RoleMonitor:  say("Monitor"),
	auth.RoleMain:     say("Main account"),
	auth.RoleSub:      say("Sub-account"),
}

// RoleName translates a role, which a template may have as plain text.
func (v *visit) RoleName(role any) string {
	if name, known := accountRoles[auth.Role(fmt.Sprint(role))]; known {
		return v.Language.tell(name)
	}
	return fmt.Sprint(role)
}

type accountsView struct {
	page[adminclient.AccountView]
	// Differ says that a broker group has missed a change.
	Differ bool
}

// listAccounts reads them all, since it compares the broker groups' copies.
func listAccounts(v *visit) error {
	accounts, err := adminclient.CompareAccounts(v.ctx, v.brokers)
	if err := v.tolerate(len(accounts) > 0, err); err != nil {
		return err
	}
	view := accountsView{Differ: slices.ContainsFunc(accounts, func(a adminclient.AccountView) bool { return len(a.Behind) > 0 })}
	from, part := v.field("from"), strings.ToLower(v.field("q"))
	view.Items = slices.DeleteFunc(accounts, func(a adminclient.AccountView) bool {
		return a.Name < from || !strings.Contains(strings.ToLower(a.Name), part)
	})
	if from != "" {
		view.First = v.With("/accounts")
	}
	if len(view.Items) > rowsPerPage {
		view.Items, view.Next = view.Items[:rowsPerPage], v.With("/accounts", "from", view.Items[rowsPerPage].Name)
	}
	return v.render("accounts", say("Accounts"), view)
}

func (v *visit) accountPath() string { return admin.Path("accounts", v.r.PathValue("account")) }

// account returns the latest version that any broker group has.
func (v *visit) account() (auth.Account, error) {
	answers, err := ask[auth.Account](v, v.accountPath(), nil)
	if err != nil {
		return auth.Account{}, err
	}
	return slices.MaxFunc(valuesOf(answers), func(a, b auth.Account) int { return auth.CompareVersions(&a, &b) }), nil
}

func showAccount(v *visit) error {
	account, err := v.account()
	if err != nil {
		return err
	}
	return v.render("account", named(account.Name), &account)
}

var eventKinds = map[auth.EventKind]event{
	auth.Change:  {good, say("Change")},
	auth.Export:  {plain, say("Export")},
	auth.Refusal: {bad, say("Refusal")},
}

type auditView struct {
	page[admin.Event]
	Kinds   map[auth.EventKind]event
	Brokers []*adminclient.Client
}

// showAudit shows one broker group's log. Each keeps its own.
func showAudit(v *visit) (err error) {
	view, c := auditView{Kinds: eventKinds, Brokers: v.brokers}, v.brokers[0]
	if name := v.field("broker"); name != "" {
		if c, err = v.brokerNamed(name); err != nil {
			return err
		}
	}
	query := url.Values{"kind": {v.field("kind")}, "account": {v.field("account")}, "from": {v.field("from")}, "limit": {strconv.Itoa(rowsPerPage)}}
	events, err := adminclient.Get[admin.EventPage](v.ctx, c, "audit", query)
	v.refuse(err)
	if view.Items = events.Events; events.Next != "" {
		view.Next = v.With("/audit", "from", events.Next)
	}
	if v.field("from") != "" {
		view.First = v.With("/audit")
	}
	return v.render("audit", say("Audit log"), view)
}
