package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/door"
)

// Judge is what a broker does for a guard. A member that has no data yet has another.
type Judge interface {
	Accounts() *auth.Directory
	Authenticate(accessKey string, from netip.Addr, verify func(secret string) bool) (*auth.Caller, error)
	Allow(*auth.Caller, ...auth.Need) error
	Audit(*auth.Caller, auth.EventKind, string) *broker.Commit
}

// Guard stands before every route.
type Guard struct {
	// Judge fails while it cannot be known who may do what.
	Judge func() (Judge, error)
	// AnyHost lets a caller without credentials address the server by a name.
	AnyHost bool
}

// Serve adds routes to a mux.
func (g Guard) Serve(mux *http.ServeMux, routes Routes) {
	for pattern, route := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r, err := g.admit(r, route.need)
			if err != nil {
				respond(w, nil, err)
				return
			}
			value, err := route.handle(r)
			if route.exports && err == nil {
				err = audit(r, auth.Export, "")
			}
			if own, ok := value.(http.Handler); ok && err == nil {
				own.ServeHTTP(w, r)
				return
			}
			respond(w, value, err)
		})
	}
}

var origins = http.NewCrossOriginProtection()

// admit returns the request with its caller.
func (g Guard) admit(r *http.Request, need Need) (*http.Request, error) {
	judge, err := g.Judge()
	if err != nil {
		return r, err
	}
	caller, err := authenticate(judge, r)
	if err != nil {
		return r, err
	}
	if err := g.checkBrowser(r, judge.Accounts(), caller); err != nil {
		judge.Audit(caller, auth.Refusal, err.Error())
		return r, err
	}
	err = judge.Allow(caller, need(r)...)
	if conn := door.From(r.Context()); err == nil && conn != nil {
		err = conn.Identify(judge.Accounts().TenantOf(caller))
	}
	return admitted(r, admission{caller, judge}), err
}

func authenticate(judge Judge, r *http.Request) (*auth.Caller, error) {
	from := addressOf(r)
	if key, secret, ok := r.BasicAuth(); ok {
		return judge.Authenticate(key, from, auth.Password(secret))
	}
	if text, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		token := auth.ParseToken(text)
		caller, err := judge.Authenticate(token.AccessKey, from, token.Verify)
		if err == nil && caller.AccessKey() != "" && time.Now().After(token.Until) {
			err = fmt.Errorf("%w: the request's token has expired; check the clocks of the client and the broker", auth.ErrUnauthenticated)
			judge.Audit(caller, auth.Refusal, err.Error())
		}
		return caller, err
	}
	if isMember(r) {
		return auth.Trusted("cluster", from), nil
	}
	return auth.Unsigned(from), nil
}

// isMember reports whether the caller has proved the cluster's secret or certificate.
func isMember(r *http.Request) bool { return door.IsMember(door.From(r.Context())) }

func addressOf(r *http.Request) netip.Addr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // An unknown address is in no range.
	return from.Addr()
}

// checkBrowser stops a web page from acting with the rights of the browser that shows it.
// One that has pointed its own name at this machine has no credentials, so any name will do with them.
func (g Guard) checkBrowser(r *http.Request, accounts *auth.Directory, caller *auth.Caller) error {
	asChange := *r // The library lets all reads pass, but one can start a backup, or tell by its status what exists.
	if strings.HasPrefix(r.URL.Path, Root) {
		asChange.Method = http.MethodPost
	}
	if err := origins.Check(&asChange); err != nil {
		return fmt.Errorf("%w: a page from another site cannot use this API", broker.ErrForbidden)
	}
	if g.AnyHost && accounts.Open() || caller.AccessKey() != "" || isMember(r) || isByAddress(r) {
		return nil
	}
	if !accounts.Open() {
		return fmt.Errorf("%w: a request that addresses this broker by a name needs an access key and its secret", auth.ErrUnauthenticated)
	}
	return fmt.Errorf("%w: address this API as localhost or by its IP address, or make an account", broker.ErrForbidden)
}

// isByAddress reports whether a request names the server in a way that no web site can make its own.
func isByAddress(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost"
}

// admission is what the guard has found out about a request.
type admission struct {
	caller *auth.Caller
	judge  Judge
}

type admissionKey struct{}

func admitted(r *http.Request, a admission) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), admissionKey{}, a))
}

func admissionOf(r *http.Request) admission { return r.Context().Value(admissionKey{}).(admission) }

// callerOf returns who has made a request that a route handles.
func callerOf(r *http.Request) *auth.Caller { return admissionOf(r).caller }
