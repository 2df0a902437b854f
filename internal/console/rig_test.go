package console_test

import (
	"html"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/server"
)

const patience = time.Minute

var security = door.Security{Secret: "the secret of this test's cluster"}

// visitor is a browser without a script, and with a client of the API for what it needs besides.
type visitor struct {
	testing.TB
	server  *server.Server
	api     *adminclient.Client
	browser *http.Client
	header  http.Header
}

func start(tb testing.TB, configure func(*server.Config)) *visitor {
	config := server.EphemeralConfig()
	configure(&config)
	e, err := server.StartEphemeral(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { e.Close() })
	return visit(tb, e.Server())
}

func alone(t *testing.T) *visitor {
	t.Parallel()
	return start(t, func(*server.Config) {})
}

// startDurable is for settings that an ephemeral broker overrides or refuses.
func startDurable(t *testing.T, configure func(*server.Config)) *visitor {
	config := server.EphemeralConfig()
	config.DataDir, config.DiskReserve = t.TempDir(), 1<<20
	configure(&config)
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return visit(t, s)
}

// twoMasters returns visitors of broker-a and broker-b.
func twoMasters(t *testing.T) (a, b *visitor) {
	t.Parallel()
	names, err := server.StartNameServer(server.NameServerConfig{
		Address: netip.MustParseAddrPort("127.0.0.1:0"), Security: security, Listen: net.Listen, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { names.Close() })
	master := func(name string) *visitor {
		return start(t, func(c *server.Config) {
			c.Security, c.Names.BrokerName, c.Names.NameServers = security, name, []string{names.Address.String()}
		})
	}
	a, b = master("broker-a"), master("broker-b")
	a.await("/cluster", "broker-b The only one")
	return a, b
}

func visit(tb testing.TB, s *server.Server) *visitor {
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	return &visitor{tb, s, adminclient.New(s.Addresses().HTTP.String()), browser, http.Header{}}
}

func (v *visitor) must(err error) {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
}

func (v *visitor) call(method, path string, body any) {
	v.Helper()
	_, err := adminclient.Call[struct{}](v.Context(), v.api, method, path, body)
	v.must(err)
}

func (v *visitor) send(topic string, m admin.Send) admin.Sent {
	v.Helper()
	sent, err := adminclient.Call[admin.Sent](v.Context(), v.api, http.MethodPost, admin.Path("topics", topic, "messages"), m)
	v.must(err)
	return sent
}

// addAccounts gives each a key that is named like it, and has the API called by the first.
func (v *visitor) addAccounts(accounts ...auth.Account) {
	v.Helper()
	for i := range accounts {
		accounts[i].Keys = []auth.Key{{ID: accounts[i].Name, Secret: "open sesame"}}
	}
	v.call(http.MethodPost, "accounts", auth.File{Version: auth.FileVersion, Accounts: accounts})
	v.api.Key = &accounts[0].Keys[0]
}

// as signs in with another browser.
func (v *visitor) as(account string) *visitor {
	v.Helper()
	other := visit(v.TB, v.server)
	other.post("/sign-in", "key", account, "secret", "open sesame", "back", "/topics").has("Sign out")
	return other
}

// page is what a request has led to.
type page struct {
	testing.TB
	status     int
	path, html string
	header     http.Header
}

func (v *visitor) request(method, path string, form url.Values) page {
	v.Helper()
	r, err := http.NewRequestWithContext(v.Context(), method, "http://"+v.api.Addresses[0]+path, strings.NewReader(form.Encode()))
	v.must(err)
	r.Header, r.Host = v.header.Clone(), v.header.Get("Host")
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.browser.Do(r)
	v.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.must(err)
	return page{v.TB, response.StatusCode, response.Request.URL.Path, string(body), response.Header}
}

func (v *visitor) get(path string) page {
	v.Helper()
	return v.request(http.MethodGet, path, nil)
}

func (v *visitor) post(path string, pairs ...string) page {
	v.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return v.request(http.MethodPost, path, form)
}

func (v *visitor) await(path, text string) page {
	v.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if p := v.get(path); strings.Contains(p.text(), text) || time.Now().After(deadline) {
			return p.has(text)
		}
	}
}

var markup = regexp.MustCompile(`(\s|<[^>]*>)+`)

func (p page) text() string { return html.UnescapeString(markup.ReplaceAllString(p.html, " ")) }

func (p page) has(texts ...string) page {
	p.Helper()
	for _, text := range texts {
		if !strings.Contains(p.text(), text) {
			p.Fatalf("%s lacks %q: %s", p.path, text, p.text())
		}
	}
	return p
}

func (p page) lacks(texts ...string) page {
	p.Helper()
	for _, text := range texts {
		if strings.Contains(p.html, text) {
			p.Fatalf("%s has %q: %s", p.path, text, p.text())
		}
	}
	return p
}

func (p page) is(status int) page {
	p.Helper()
	if p.status != status {
		p.Fatalf("%s has status %d, want %d: %s", p.path, p.status, status, p.text())
	}
	return p
}

// all returns the first group of each match in the markup.
func (p page) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.html, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func (p page) first(pattern string) string {
	p.Helper()
	found := p.all(pattern)
	if len(found) == 0 {
		p.Fatalf("%s lacks %s: %s", p.path, pattern, p.text())
	}
	return found[0]
}

func (p page) plan() string {
	p.Helper()
	return p.first(`name="plan" value="([^"]*)"`)
}
