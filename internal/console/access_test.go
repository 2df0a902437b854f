package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/console"
	"github.com/apogeemq/apogee/internal/server"
)

var operator = auth.Account{Name: "admin", Role: auth.RoleOperator}

// furnish makes a thing of each kind, and returns what puts their names into a route's pattern.
func (v *visitor) furnish() *strings.Replacer {
	v.call(http.MethodPut, "topics/secrets", admin.NewTopic{})
	v.call(http.MethodPut, "groups/spies", admin.GroupChange{})
	timer := v.send("secrets", admin.Send{Body: "at dawn", Keys: []string{"plan-9"}, Delay: admin.Duration(24 * 60 * patience)})
	v.send("secrets", admin.Send{Body: "at dawn", Keys: []string{"plan-9"}})
	return strings.NewReplacer("{$}", "", "{topic}", "secrets", "{group}", "spies", "{broker}", "broker-a",
		"{position}", fmt.Sprint(timer.Position), "{account}", "admin", "{id}", "x")
}

func TestEveryRouteNeedsASignIn(t *testing.T) {
	v := alone(t)
	names := v.furnish()
	v.addAccounts(operator)
	pages, changes := console.Paths()
	for method, paths := range map[string][]string{http.MethodGet: pages, http.MethodPost: changes} {
		for _, path := range paths {
			if p := v.request(method, names.Replace(path), nil); p.path != "/sign-in" {
				t.Errorf("%s %s leads a stranger to %s", method, path, p.path)
			}
		}
	}
}

func TestEveryPageShowsInBothLanguages(t *testing.T) {
	v := alone(t)
	names := v.furnish()
	v.addAccounts(operator)
	v = v.as("admin")
	pages, _ := console.Paths()
	for _, language := range []string{"en-GB", "fr, zh-TW;q=0.8"} {
		v.header.Set("Accept-Language", language)
		for _, path := range pages {
			p := v.get(names.Replace(path)+"?topic=secrets&q=plan-9").is(http.StatusOK).lacks("%!", "ZgotmplZ", " style=", "<script>")
			if strings.Contains(p.html, "<html") && strings.Contains(p.html, "消费组") != (language != "en-GB") {
				t.Errorf("%s is in the wrong language for %s", path, language)
			}
			if policy := p.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q", path, policy)
			}
		}
	}
}

func TestAnAccountSeesAndChangesOnlyItsOwn(t *testing.T) {
	v := alone(t)
	names := v.furnish()
	v.addAccounts(operator, auth.Account{Name: "watch", Role: auth.RoleMonitor}, auth.Account{Name: "shop", Role: auth.RoleMain, Namespace: "shop"})
	shop, monitor := v.as("shop"), v.as("watch")
	shop.post("/new/topic", "name", "shop%orders", "queues", "2", "readable", "on", "writable", "on").has("The topic is ready.", "shop%orders")
	shop.post("/topics/shop%25orders/settings", "readable", "on").has("The settings are saved.", "Takes no sends")
	shop.post("/new/account", "name", "till", "rules", "allow publish topic shop%orders").has("The key of shop:till")
	shop.post("/accounts/shop:till", "rules", "", "messages", "0", "bytes", "0").has("The settings are saved.")
	shop.get("/").is(http.StatusOK).lacks("incomplete", "secrets", "spies")
	shop.get("/topics").lacks("secrets")
	shop.post("/topics/secrets/delete", "confirm", "secrets").is(http.StatusForbidden).has("no right")

	monitor.get("/topics/secrets").is(http.StatusOK)
	monitor.get("/").lacks("incomplete")
	pages, _ := console.Paths()
	for _, path := range pages {
		for _, other := range []*visitor{shop, monitor} {
			other.get(names.Replace(path)+"?topic=secrets").lacks("at dawn", "plan-9")
		}
	}
	v.as("admin").get("/audit?kind=change&account=shop").has("topics/shop%orders", "127.0.0.1")
}

func TestASessionEndsWithItsKeyOrASignOut(t *testing.T) {
	v := alone(t)
	v.addAccounts(operator, auth.Account{Name: "watch", Role: auth.RoleMonitor})
	root, monitor := v.as("admin"), v.as("watch")
	root.post("/accounts/watch/disable", "confirm", "yes", "key", "watch").has("It is disabled.")
	monitor.get("/topics").has("Access key").lacks("Sign out")
	monitor.post("/sign-in", "key", "watch", "secret", "open sesame").is(http.StatusUnauthorized).lacks("open sesame")

	key := root.post("/accounts/watch/rotate", "confirm", "yes", "overlap", "0s")
	id, secret := key.first(`id="key"[^>]* value="(\w+)"`), key.first(`id="secret"[^>]* value="(\w+)"`)
	if p := monitor.post("/sign-in", "key", id, "secret", secret, "back", "//127.0.0.1:1/").has("Sign out"); p.path != "/" {
		t.Errorf("a sign-in leads to %s", p.path)
	}
	root.get("/accounts/watch").has(id).lacks(secret)

	// A copy of the cookie is worthless afterwards.
	thief, home := visit(t, v.server), &url.URL{Scheme: "http", Host: v.api.Addresses[0]}
	thief.browser.Jar.SetCookies(home, root.browser.Jar.Cookies(home))
	thief.get("/topics").has("Sign out")
	root.post("/sign-out")
	thief.get("/topics").lacks("Sign out")
}

func TestAccountsAreManagedOnEveryBrokerGroup(t *testing.T) {
	a, b := twoMasters(t)
	a.post("/new/group", "name", "billing", "retries", "2").has("The group is ready.")
	a.post("/new/group", "name", "billing", "retries", "3").has("That exists already.")
	key := a.post("/new/account", "name", "admin", "role", "operator").has("Sign out")
	b.api.Key = &auth.Key{ID: key.first(`id="key"[^>]* value="(\w+)"`), Secret: auth.Secret(key.first(`id="secret"[^>]* value="(\w+)"`))}

	b.call(http.MethodPut, "accounts/watch", auth.Account{Role: auth.RoleMonitor, Disabled: true})
	a.get("/accounts").has("Differs on broker-a")
	a.post("/sync-accounts").has("watch Monitor Disabled").lacks("Differs")
	a.post("/accounts/watch/enable").has("watch Monitor Active")
	a.post("/accounts/watch/delete", "confirm", "watch").has("The account is deleted.").lacks("watch")
}

func TestAnotherSiteCannotUseTheConsole(t *testing.T) {
	v := alone(t)
	v.furnish()
	for name, value := range map[string]string{"Origin": "http://elsewhere.test", "Sec-Fetch-Site": "same-site", "Host": "elsewhere.test"} {
		page := visit(t, v.server)
		page.header.Set(name, value)
		page.post("/topics/secrets/delete", "confirm", "secrets").is(http.StatusForbidden)
		if name == "Host" {
			page.get("/topics").is(http.StatusForbidden).lacks("secrets")
		}
	}
	v.get("/topics").has("secrets")
}

func TestALinkCannotFillInSettings(t *testing.T) {
	v := alone(t)
	v.addAccounts(operator)
	v = v.as("admin")
	v.get("/accounts/admin?unsigned=10.0.0.0/7").lacks(`value="10.0.0.0/7"`)
	v.post("/new/account?unsigned=10.0.0.0/7", "name", "watch", "role", "monitor").has("The key of watch")
	v.get("/accounts/watch").lacks("10.0.0.0/7")
}

func TestNothingDestructiveHappensUnconfirmed(t *testing.T) {
	v := alone(t)
	names := v.furnish()
	v.addAccounts(operator)
	v = v.as("admin")
	harmless := []string{"/new/", "/settings", "/send", "/resume", "/enable", "/sync-accounts", "/jobs/"}
	_, changes := console.Paths()
	for _, path := range changes {
		if path != "/accounts/{account}" && !slices.ContainsFunc(harmless, func(part string) bool { return strings.Contains(path, part) }) {
			v.post(names.Replace(path), "queues", "1", "count", "1", "rate", "1").is(http.StatusBadRequest).has("Nothing was changed.")
		}
	}
}

func TestAFollowerServesTheConsoleAsItsVisitor(t *testing.T) {
	t.Parallel()
	master := startDurable(t, func(c *server.Config) { c.Security = security })
	master.furnish()
	master.addAccounts(operator)
	slave := startDurable(t, func(c *server.Config) { c.Security, c.Master = security, master.server.Addresses().Peer.String() })
	master.call(http.MethodPost, "cluster/add", admin.MemberRequest{Address: slave.server.Addresses().Peer.String()})
	master.as("admin").await("/cluster", "Follower")
	slave.await("/topics", "Access key")
	v := slave.as("admin")
	v.post("/topics/secrets/send", "broker", "broker-a", "body", strings.Repeat("long ", 200_000)).has("The message is stored.", "only the start")
	v.get("/audit?account=admin").has("topics/secrets/messages")
}
