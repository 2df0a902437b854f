package kafka_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/apogeemq/apogee/internal/auth"
)

// account returns a main account with the namespace of its name, and the key key-NAME with the secret hush-NAME.
func account(name string, rules ...string) auth.Account {
	a := auth.Account{Name: name, Role: auth.RoleMain, Namespace: name, Keys: []auth.Key{{ID: "key-" + name, Secret: auth.Secret("hush-" + name)}}}
	for _, text := range rules {
		rule, err := auth.ParseRule(text)
		if err != nil {
			panic(err)
		}
		a.Rules = append(a.Rules, rule)
	}
	return a
}

// giveAccounts makes or replaces the operator root, and the others.
func (r *rig) giveAccounts(accounts ...auth.Account) {
	r.Helper()
	root := account("root")
	root.Role, root.Namespace = auth.RoleOperator, ""
	body, _ := json.Marshal(auth.File{Version: auth.FileVersion, Accounts: append(accounts, root)})
	r.web(http.MethodPost, "/api/v1/accounts", body)
}

// web makes a request of the HTTP port, as root.
func (r *rig) web(method, path string, body []byte) []byte {
	r.Helper()
	at := r.server.Addresses().HTTP
	request, _ := http.NewRequest(method, "http://"+at.String()+path, bytes.NewReader(body))
	request.SetBasicAuth("key-root", "hush-root")
	request.Header.Set("Content-Type", "application/json")
	dial := func(context.Context, string, string) (net.Conn, error) { return r.network.Dial(at) }
	reply, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true}).RoundTrip(request)
	equal(r, path, err, nil)
	defer reply.Body.Close()
	content, _ := io.ReadAll(reply.Body)
	equal(r, string(content), reply.StatusCode, http.StatusOK)
	return content
}

// audited returns the audit log's events of a kind, as lines of ACCOUNT: WHAT.
func (r *rig) audited(kind auth.EventKind) (lines string) {
	r.Helper()
	var page struct{ Events []auth.Event }
	equal(r, "the audit log", json.Unmarshal(r.web(http.MethodGet, "/api/v1/audit?limit=1000&kind="+string(kind), nil), &page), nil)
	for _, e := range page.Events {
		lines += fmt.Sprintf("%s: %s\n", e.Account, e.What)
	}
	return lines
}
