package console

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/broker"
)

const (
	// pagePatience is how long a page waits for brokers.
	pagePatience = 20 * time.Second
	// maxFormSize has room for the largest body with every byte escaped.
	maxFormSize = 3*broker.MaxBodySize + 1<<20
	// maxOpenFormSize is for those who have not signed in.
	maxOpenFormSize = 16 << 10
)

// visit is one request of a browser. Templates see what is exported.
type visit struct {
	console *Console
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context

	// entry calls this member, and brokers each broker group, as the visitor.
	entry   *adminclient.Client
	brokers []*adminclient.Client

	Language *language
	// Self is who the broker takes the visitor for, once Admitted. That may be without having SignedIn.
	Self               admin.Self
	Admitted, SignedIn bool
	// Failure is why a change was refused, and Warnings why a page is incomplete.
	Failure  *trouble
	Warnings []*trouble

	// Broken says that the Failure is all that the page has.
	Broken bool

	Title  string
	Notice string
	Data   any
}

func (c *Console) serve(admit func(*visit) error, of route, page func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pagePatience)
		defer cancel()
		v := &visit{console: c, w: w, r: r, ctx: ctx, Language: languageOf(r)}
		err := admit(v)
		if err == nil {
			err = v.readForm(of)
		}
		if err == nil {
			err = page(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

func (v *visit) readForm(of route) error {
	limit := int64(maxOpenFormSize)
	if v.Admitted {
		limit = maxFormSize
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, limit)
	if err := v.r.ParseForm(); err != nil {
		return say("The request cannot be read: %v", err)
	}
	if of.do != nil {
		maps.DeleteFunc(v.r.Form, func(name string, _ []string) bool { return !v.r.PostForm.Has(name) && !slices.Contains(of.asks, name) })
	}
	return nil
}

// tolerate lets a page go on with a warning if some broker groups have answered.
func (v *visit) tolerate(answered bool, err error) error {
	if !answered {
		return err
	}
	v.warn(err)
	return nil
}

func (v *visit) warn(err error) {
	if err == nil {
		return
	}
	if t := v.describe(err); !slices.ContainsFunc(v.Warnings, func(known *trouble) bool { return *known == *t }) {
		v.Warnings = append(v.Warnings, t)
	}
}

// ask is for a page, which shows what it gets.
func ask[T any](v *visit, path string, query url.Values) ([]adminclient.Answer[T], error) {
	answers, err := adminclient.GetAll[T](v.ctx, v.brokers, path, query)
	return answers, v.tolerate(len(answers) > 0, err)
}

// change makes one change on broker groups.
func (v *visit) change(brokers []*adminclient.Client, method, path string, body any) error {
	_, err := adminclient.ChangeAll(v.ctx, brokers, method, path, body)
	return err
}

func (v *visit) brokerNamed(name string) (*adminclient.Client, error) {
	i := slices.IndexFunc(v.brokers, func(c *adminclient.Client) bool { return c.Broker == name })
	if i < 0 {
		return nil, say("There is no broker group %.64q.", name)
	}
	return v.brokers[i], nil
}

// SeveralBrokers tells whether tables need a column for the broker group.
func (v *visit) SeveralBrokers() bool { return len(v.brokers) > 1 }

// Here is the address of this page.
func (v *visit) Here() string { return v.r.URL.RequestURI() }

// Section is the first part of the path, which the menu marks.
func (v *visit) Section() string {
	section, rest, _ := strings.Cut(v.r.URL.Path[1:], "/")
	if section == "new" {
		return rest + "s"
	}
	return section
}

// With is this page's query with other values, as pairs, and from its first page.
func (v *visit) With(path string, pairs ...string) string {
	query := v.r.URL.Query()
	query.Del("from")
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	return link(path, query)
}

// link leaves out empty values, to be short enough to share.
func link(path string, query url.Values) string {
	if query = withoutEmpty(query); len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func withoutEmpty(query url.Values) url.Values {
	kept := url.Values{}
	for name, values := range query {
		if len(values) > 0 && values[0] != "" {
			kept[name] = values
		}
	}
	return kept
}

func pathTo(parts ...string) string { return "/" + admin.Path(parts...) }

// local returns an address that a form has handed back, if it leads to this console.
func local(address string) string {
	to, err := url.ParseRequestURI(address)
	if err != nil || to.Host != "" || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(address, `\`) {
		return "/"
	}
	return address
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

// done sends the browser on, to a page that says what has happened. The notice has no values.
func (v *visit) done(to string, notice phrase) error {
	v.setCookie(noticeCookie, url.QueryEscape(notice.english), time.Minute)
	return v.redirect(to)
}
