package server_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
)

// testKey is the one key of an account from testAccount.
func testKey(account string) *auth.Key {
	id := strings.ReplaceAll(account, ":", ".")
	return &auth.Key{ID: "key-" + id, Secret: auth.Secret("hush-" + id)}
}

// testAccount gives a main account the namespace of its name.
func testAccount(name string, role auth.Role, rules ...string) auth.Account {
	a := auth.Account{Name: name, Role: role, Keys: []auth.Key{*testKey(name)}}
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

var rootAccount = testAccount("root", auth.RoleOperator)

func accountFile(accounts ...auth.Account) auth.File {
	return auth.File{Version: auth.FileVersion, Accounts: accounts}
}

// giveAccounts makes or replaces root and the others.
func (r *rig) giveAccounts(accounts ...auth.Account) {
	r.Helper()
	body, _ := json.Marshal(accountFile(append(accounts, rootAccount)...))
	r.answers(http.StatusOK, "", testKey("root"), "POST accounts", string(body))
}

// ask makes a request such as "GET topics", without credentials if the key is nil.
func (r *rig) ask(key *auth.Key, request, body string, headers ...string) httpReply {
	r.Helper()
	if key != nil {
		headers = append(headers, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(key.ID+":"+string(key.Secret))))
	}
	method, path, _ := strings.Cut(request, " ")
	return r.httpWith(body, method, path, headers...)
}

func (r *rig) answers(status int, words string, key *auth.Key, request, body string, headers ...string) string {
	r.Helper()
	reply := r.ask(key, request, body, headers...)
	if reply.StatusCode != status || !strings.Contains(string(reply.body), words) {
		r.Fatalf("%s %.200s: got %d %.500s, want %d with %q", request, body, reply.StatusCode, reply.body, status, words)
	}
	return string(reply.body)
}

func signedAs(account string, c *adminclient.Client) *adminclient.Client {
	c.Key = testKey(account)
	return c
}

func (r *rig) auditLog(c *adminclient.Client, kind auth.EventKind) (events []admin.Event) {
	r.Helper()
	for e, err := range signedAs("root", c).Audit(r.Context(), map[string][]string{"kind": {string(kind)}, "limit": {"1000"}}) {
		if err != nil {
			r.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}
