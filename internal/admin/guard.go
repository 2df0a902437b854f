package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
)

// Judge is what a broker does for a guard. A member that has no data yet has another.
type Judge interface {
	Accounts() *auth.Directory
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
	for pattern, entry := range routes {
		route := routeOf(entry)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r, judge, err := g.admit(r, route.need)
			if err != nil {
				respond(w, nil, err)
				return
			}
			value, err := route.handle(r)
			if route.exports && err == nil {
				judge.Audit(CallerOf(r), auth.Export, r.Method+" "+r.URL.Path)
			}
			if own, ok := value.(http.Handler); ok && err == nil {
				own.ServeHTTP(w, r)
				return
			}
			respond(w, value, err)
		})
	}
}

func routeOf(entry any) Route {
	if route, ok := entry.(Route); ok {
		return route
	}
	return Operators.May(entry.(Handler))
}

var origins = http.NewCrossOriginProtection()

// admit returns the request with its caller.
func (g Guard) admit(r *http.Request, need Need) (*http.Request, Judge, error) {
	judge, err := g.Judge()
	if err != nil {
		return r, nil, err
	}
	caller, err := authenticate(judge.Accounts(), r)
	if err == nil {
		err = g.checkBrowser(r, judge.Accounts(), caller)
	}
	if err != nil {
		judge.Audit(auth.Unsigned(addressOf(r)), auth.Refusal, err.Error())
		return r, nil, err
	}
	return withCaller(r, caller), judge, judge.Allow(caller, need(r)...)
}

func authenticate(accounts *auth.Directory, r *http.Request) (*auth.Caller, error) {
	from := addressOf(r)
	if key, secret, ok := r.BasicAuth(); ok {
		return accounts.Authenticate(key, from, auth.Password(secret))
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return accounts.AuthenticateToken(token, from)
	}
	return auth.Unsigned(from), nil
}

func addressOf(r *http.Request) netip.Addr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // An unknown address is in no range.
	return from.Addr()
}

// checkBrowser stops a web page from acting with the rights of the browser that shows it.
// One that has pointed its own name at this machine has no credentials, so any name will do with them.
func (g Guard) checkBrowser(r *http.Request, accounts *auth.Directory, caller *auth.Caller) error {
	if err := origins.Check(r); err != nil {
		return fmt.Errorf("%w: a page from another site cannot use this API", broker.ErrForbidden)
	}
	if g.AnyHost && accounts.Open() || caller.AccessKey() != "" || IsByAddress(r) {
		return nil
	}
	if !accounts.Open() {
		return fmt.Errorf("%w: a request that addresses this broker by a name needs an access key and its secret", auth.ErrUnauthenticated)
	}
	return fmt.Errorf("%w: address this API as localhost or by its IP address, or make an account", broker.ErrForbidden)
}

// IsByAddress reports whether a request names the server in a way that no web site can make its own.
func IsByAddress(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost"
}
