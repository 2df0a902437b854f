package kafka_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/server/servertest"
)

func (r *rig) post(path string, body any) error {
	_, err := adminclient.Call[any](r.Context(), r.API(), http.MethodPost, path, body)
	return err
}

func get[Reply any](r *rig, path ...string) Reply {
	r.Helper()
	reply, err := adminclient.Get[Reply](r.Context(), r.API(), admin.Path(path...), nil)
	r.Must(err)
	return reply
}

// classicClient returns a RocketMQ client, which the test must close.
func (r *rig) classicClient() *client.Client {
	r.Helper()
	c, err := client.New(r.Server.Addresses().NameServer.String(), client.WithDialer(r.Dial))
	r.Must(err)
	return c
}

func account(name string, rules ...string) auth.Account {
	return servertest.Account(name, auth.RoleMain, rules...)
}

// audited returns the audit log's events of a kind, as lines of ACCOUNT: WHAT.
func (r *rig) audited(kind auth.EventKind) (lines string) {
	r.Helper()
	for e, err := range r.API().Audit(r.Context(), url.Values{"kind": {string(kind)}}) {
		r.Must(err)
		lines += fmt.Sprintf("%s: %s\n", e.Account, e.What)
	}
	return lines
}

// page reads from the HTTP port, as root.
func (r *rig) page(path string) []byte {
	r.Helper()
	request, _ := http.NewRequest(http.MethodGet, "http://"+r.Server.Addresses().HTTP.String()+path, nil)
	request.SetBasicAuth("key-root", "hush-root")
	reply, err := (&http.Transport{DialContext: r.Dial, DisableKeepAlives: true}).RoundTrip(request)
	r.Must(err)
	defer reply.Body.Close()
	equal(r, path, reply.StatusCode, http.StatusOK)
	page, err := io.ReadAll(reply.Body)
	r.Must(err)
	return page
}
