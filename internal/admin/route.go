package admin

import (
	"context"
	"net/http"

	"github.com/apogeemq/apogee/internal/auth"
)

// Handler answers a request with an error, a value for JSON, or an http.Handler that writes the answer itself.
type Handler = func(*http.Request) (any, error)

// Route is a handler behind its need. Only a Need makes one.
type Route struct {
	need    Need
	handle  Handler
	exports bool
}

// Routes maps patterns, such as "GET /api/v1/timers", to their routes.
type Routes map[string]any

// Need says what a request must be allowed, as far as its URL tells. A handler asks
// the broker about the names in a body, and leaves out of a list what the caller may not see.
type Need func(*http.Request) []auth.Need

// The needs that name nothing.
var (
	AnyAccount = always(auth.AnyAccount)
	Monitors   = always(auth.MonitorCluster)
	Operators  = always(auth.OperateCluster)
)

func always(need auth.Need) Need { return func(*http.Request) []auth.Need { return []auth.Need{need} } }

// OnTopic is the need for an action on the path's {topic}.
func OnTopic(action auth.Action) Need {
	return func(r *http.Request) []auth.Need { return []auth.Need{auth.OnTopic(action, r.PathValue("topic"))} }
}

// OnGroup is the need for an action on the path's {group}.
func OnGroup(action auth.Action) Need {
	return func(r *http.Request) []auth.Need { return []auth.Need{auth.OnGroup(action, r.PathValue("group"))} }
}

// AndQueryTopic adds the need for an action on the topic that the query names.
func (n Need) AndQueryTopic(action auth.Action) Need {
	return func(r *http.Request) []auth.Need {
		return append(n(r), auth.OnTopic(action, r.URL.Query().Get("topic")))
	}
}

// May returns the route that serves those who meet the need.
func (n Need) May(handle Handler) Route { return Route{need: n, handle: handle} }

// MayExport is May for a handler that hands out messages or secrets, which is audited.
func (n Need) MayExport(handle Handler) Route { return Route{n, handle, true} }

// Plain makes a Handler of one that writes its own answer.
func Plain(handler http.Handler) Handler {
	return func(*http.Request) (any, error) { return handler, nil }
}

type callerKey struct{}

// CallerOf returns who has made a request.
func CallerOf(r *http.Request) *auth.Caller {
	caller, _ := r.Context().Value(callerKey{}).(*auth.Caller)
	return caller
}

func withCaller(r *http.Request, caller *auth.Caller) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
}

// allow checks the needs that a request's body has named.
func (a *api) allow(r *http.Request, needs ...auth.Need) error {
	return a.broker.Allow(CallerOf(r), needs...)
}

func (a *api) seesTopic(r *http.Request, name string) bool {
	return a.broker.Sees(CallerOf(r), auth.OnTopic(auth.See, name))
}

func (a *api) seesGroup(r *http.Request, name string) bool {
	return a.broker.Sees(CallerOf(r), auth.OnGroup(auth.See, name))
}
