package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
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
type Routes map[string]Route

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
	return func(r *http.Request) []auth.Need { return []auth.Need{onTopic(action, r.PathValue("topic"))} }
}

// onTopic does not count the right to publish that all have on a shared topic, whose figures cover all accounts.
func onTopic(action auth.Action, name string) auth.Need {
	if action != auth.Publish && (auth.IsShared(name) || strings.HasSuffix(name, "_REPLY_TOPIC")) {
		action &^= auth.Publish
	}
	return auth.OnTopic(action, name)
}

// OnGroup is the need for an action on the path's {group}.
func OnGroup(action auth.Action) Need {
	return func(r *http.Request) []auth.Need { return []auth.Need{auth.OnGroup(action, r.PathValue("group"))} }
}

// AndQueryTopic adds the need for an action on the topic that the query names.
func (n Need) AndQueryTopic(action auth.Action) Need {
	return func(r *http.Request) []auth.Need {
		return append(n(r), onTopic(action, r.URL.Query().Get("topic")))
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

// allow checks the needs that a request's body has named.
func (a *api) allow(r *http.Request, needs ...auth.Need) error {
	return a.broker.Allow(callerOf(r), needs...)
}

func (a *api) seesTopic(r *http.Request, name string) bool {
	return a.broker.Sees(callerOf(r), onTopic(auth.See, name))
}

func (a *api) seesGroup(r *http.Request, name string) bool {
	return a.broker.Sees(callerOf(r), auth.OnGroup(auth.See, name))
}

// seen leaves those of the names that the caller may see.
func seen(r *http.Request, names []string, sees func(*http.Request, string) bool) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !sees(r, name) })
}

// seenLags returns a group's places in the topics that the caller may see.
func (a *api) seenLags(r *http.Request, group string) ([]broker.QueueLag, error) {
	lags, err := a.broker.Lag(group)
	return slices.DeleteFunc(lags, func(lag broker.QueueLag) bool { return !a.seesTopic(r, lag.Topic) }), err
}
