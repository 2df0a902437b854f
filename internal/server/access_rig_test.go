package server_test

import (
	"encoding/base64"
	"strings"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server/servertest"
)

var rootAccount = servertest.Account("root", auth.RoleOperator)

func accountFile(accounts ...auth.Account) auth.File {
	return auth.File{Version: auth.FileVersion, Accounts: accounts}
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
	c.Key = servertest.Key(account)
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
