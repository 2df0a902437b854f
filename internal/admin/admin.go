// Package admin is the HTTP API for operators. Like every front end, it only translates.
// A broker group answers for itself, and package adminclient asks them all.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/trace"
)

// Root is where the paths begin.
const Root = "/api/v1/"

// Config is what the API works with.
type Config struct {
	Broker *broker.Broker
	Node   *cluster.Node
	Names  Names
	// AnyHost is the Guard's.
	AnyHost bool
	// More are served beside the API's own routes.
	More Routes
	Log  *slog.Logger
}

type api struct {
	broker   *broker.Broker
	node     *cluster.Node
	names    Names
	log      *slog.Logger
	inflater message.Inflater
	lookups  chan struct{}
}

// NewHandler serves a broker's paths under Root.
func NewHandler(c Config) http.Handler {
	a := &api{broker: c.Broker, node: c.Node, names: c.Names, log: c.Log, lookups: make(chan struct{}, maxLookups)}
	routes := a.routes()
	maps.Copy(routes, c.More)
	for pattern, route := range routes {
		if !strings.HasPrefix(pattern, http.MethodGet) {
			routes[pattern] = unlessStandingIn(c.Broker, route)
		}
	}
	mux := http.NewServeMux()
	Guard{func() (Judge, error) { return c.Broker, nil }, c.AnyHost}.Serve(mux, routes)
	return mux
}

func unlessStandingIn(b *broker.Broker, route Route) Route {
	change := route.handle
	route.handle = func(r *http.Request) (any, error) {
		if b.StandingIn() {
			return nil, errStandingIn
		}
		return change(r)
	}
	return route
}

func respond(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		refusal := refusalOf(err)
		status, value = refusal.Status, refusal
	}
	if status == http.StatusUnauthorized { // A challenge for Basic would make browsers ask, and then remember.
		w.Header().Set("WWW-Authenticate", `Bearer realm="apogee"`)
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Only a client that has gone makes it fail.
}

// maxRequestSize has room for a reset of all the queues that a topic can have.
const maxRequestSize = 8 << 20

// withBody makes a Handler of one that takes the request's body. A field that it does
// not know may be a misspelt wish, and is refused.
func withBody[T any](handle func(*http.Request, T) (any, error)) Handler {
	return func(r *http.Request) (any, error) {
		var body T
		decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestSize))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil {
			return nil, fmt.Errorf("%w: the body must be a JSON object with this request's fields: %w", broker.ErrInvalid, err)
		}
		return handle(r, body)
	}
}

// durable waits until a change will survive a crash.
func durable(commit *broker.Commit, err error) error {
	if err != nil {
		return err
	}
	if err := commit.Wait(); err != nil {
		return errors.Join(access.ErrInDoubt, err)
	}
	return nil
}

// Done answers a change that has nothing more to tell.
type Done struct {
	Result string `json:"result"`
}

// done records a change that has been made.
func (a *api) done(r *http.Request, result string) Done {
	if err := audit(r, auth.Change, result); err != nil {
		a.log.Warn("a change may be missing from the audit log", "request", r.Method+" "+r.URL.Path, "error", err)
	}
	return Done{result}
}

// Path joins the parts of a path below /api/v1/, whatever characters they have.
func Path(parts ...string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = strings.ReplaceAll(url.PathEscape(part), ".", "%2E")
	}
	return strings.Join(escaped, "/")
}

// TimeOf returns the zero time for 0, and for what JSON cannot spell.
var TimeOf = trace.TimeOf

// set copies a field of a request that may leave it out.
func set[T any](field, wish *T) {
	if wish != nil {
		*field = *wish
	}
}
