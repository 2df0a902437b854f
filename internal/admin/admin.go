// Package admin is the HTTP API for operators, and a client of it. Like every front
// end, it only translates. A broker group answers for itself; Everywhere asks them all.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

const root = "/api/v1/"

type api struct {
	broker   *broker.Broker
	log      *slog.Logger
	inflater message.Inflater
}

func (a *api) routes() Routes {
	return Routes{
		"GET /api/v1/brokers": AnyAccount.May(a.listBrokers),
		"GET /api/v1/doctor":  AnyAccount.May(a.doctor),

		"GET /api/v1/topics":                  AnyAccount.May(a.listTopics),
		"GET /api/v1/topics/{topic}":          OnTopic(auth.See).May(a.showTopic),
		"PUT /api/v1/topics/{topic}":          OnTopic(auth.Create).May(a.createTopic),
		"PATCH /api/v1/topics/{topic}":        OnTopic(auth.Administer).May(a.changeTopic),
		"DELETE /api/v1/topics/{topic}":       OnTopic(auth.Administer).May(a.deleteTopic),
		"GET /api/v1/topics/{topic}/messages": OnTopic(auth.Subscribe).MayExport(a.listMessages),
		"GET /api/v1/messages/{position}":     AnyAccount.MayExport(a.showMessage),

		"GET /api/v1/groups":                 AnyAccount.May(a.listGroups),
		"GET /api/v1/groups/{group}":         OnGroup(auth.See).May(a.showGroup),
		"PUT /api/v1/groups/{group}":         OnGroup(auth.Create | auth.Administer).May(a.putGroup),
		"DELETE /api/v1/groups/{group}":      OnGroup(auth.Administer).May(a.deleteGroup),
		"GET /api/v1/groups/{group}/lag":     OnGroup(auth.See).May(a.showLag),
		"GET /api/v1/groups/{group}/members": OnGroup(auth.See).May(a.listMembers),
		"POST /api/v1/groups/{group}/pause":  OnGroup(auth.Administer).May(a.pause),
		"POST /api/v1/groups/{group}/resume": OnGroup(auth.Administer).May(a.resume),
		"GET /api/v1/groups/{group}/reset":   OnGroup(auth.See).AndQueryTopic(auth.See).May(a.previewReset),
		"POST /api/v1/groups/{group}/reset":  OnGroup(auth.Administer).May(a.reset),
		"POST /api/v1/groups/{group}/start":  OnGroup(auth.Administer).May(a.startAtFirst),
		"GET /api/v1/groups/{group}/skip":    OnGroup(auth.See).AndQueryTopic(auth.Subscribe).MayExport(a.showBlocker),
		"POST /api/v1/groups/{group}/skip":   OnGroup(auth.Administer).May(a.skip),

		"GET /api/v1/dead-letters":                 AnyAccount.May(a.listDeadLetterGroups),
		"GET /api/v1/dead-letters/{group}":         OnGroup(auth.DeadLetters).MayExport(a.listDeadLetters),
		"POST /api/v1/dead-letters/{group}/replay": OnGroup(auth.Administer).May(a.replay),

		"GET /api/v1/timers":                             AnyAccount.May(a.listTimers),
		"DELETE /api/v1/timers/{position}":               AnyAccount.May(a.recall),
		"GET /api/v1/transactions":                       AnyAccount.May(a.listTransactions),
		"POST /api/v1/transactions/{position}/{outcome}": AnyAccount.May(a.settle),
	}
}

// NewHandler serves a broker's paths under /api/, and more, which take precedence.
func NewHandler(b *broker.Broker, anyHost bool, log *slog.Logger, more ...Routes) http.Handler {
	a := &api{broker: b, log: log}
	routes := a.routes()
	for _, r := range append([]Routes{a.accountRoutes(), a.consoleRoutes(), a.traceRoutes()}, more...) {
		maps.Copy(routes, r)
	}
	for pattern, route := range routes {
		if !strings.HasPrefix(pattern, http.MethodGet) {
			routes[pattern] = unlessStandingIn(b, route)
		}
	}
	mux := http.NewServeMux()
	Guard{func() (Judge, error) { return b, nil }, anyHost}.Serve(mux, routes)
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

// decode reads a request's body. A field that it does not know may be a misspelt
// wish, and is refused.
func decode[T any](r *http.Request) (body T, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestSize))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, fmt.Errorf("%w: the body must be a JSON object with this request's fields: %w", broker.ErrInvalid, err)
	}
	return body, nil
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
