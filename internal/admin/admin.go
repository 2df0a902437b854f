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
	"net/netip"
	"net/url"
	"strings"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
)

const root = "/api/v1/"

// Routes maps patterns, such as "GET /api/v1/timers", to what answers them with a
// value for JSON or with an error.
type Routes map[string]func(*http.Request) (any, error)

type api struct {
	broker   *broker.Broker
	log      *slog.Logger
	inflater message.Inflater
}

func (a *api) routes() Routes {
	return Routes{
		"GET /api/v1/brokers": a.listBrokers,
		"GET /api/v1/doctor":  a.doctor,

		"GET /api/v1/topics":                  a.listTopics,
		"GET /api/v1/topics/{topic}":          a.showTopic,
		"PUT /api/v1/topics/{topic}":          a.createTopic,
		"PATCH /api/v1/topics/{topic}":        a.changeTopic,
		"DELETE /api/v1/topics/{topic}":       a.deleteTopic,
		"GET /api/v1/topics/{topic}/messages": a.listMessages,
		"GET /api/v1/messages/{position}":     a.showMessage,

		"GET /api/v1/groups":                 a.listGroups,
		"GET /api/v1/groups/{group}":         a.showGroup,
		"PUT /api/v1/groups/{group}":         a.putGroup,
		"DELETE /api/v1/groups/{group}":      a.deleteGroup,
		"GET /api/v1/groups/{group}/lag":     a.showLag,
		"GET /api/v1/groups/{group}/members": a.listMembers,
		"POST /api/v1/groups/{group}/pause":  a.pause,
		"POST /api/v1/groups/{group}/resume": a.resume,
		"GET /api/v1/groups/{group}/reset":   a.previewReset,
		"POST /api/v1/groups/{group}/reset":  a.reset,
		"GET /api/v1/groups/{group}/skip":    a.showBlocker,
		"POST /api/v1/groups/{group}/skip":   a.skip,

		"GET /api/v1/dead-letters":                 a.listDeadLetterGroups,
		"GET /api/v1/dead-letters/{group}":         a.listDeadLetters,
		"POST /api/v1/dead-letters/{group}/replay": a.replay,

		"GET /api/v1/timers":                             a.listTimers,
		"DELETE /api/v1/timers/{position}":               a.recall,
		"GET /api/v1/transactions":                       a.listTransactions,
		"POST /api/v1/transactions/{position}/{outcome}": a.settle,
	}
}

// NewHandler serves a broker's paths under /api/, and more, which take precedence.
func NewHandler(b *broker.Broker, anyHost bool, log *slog.Logger, more ...Routes) http.Handler {
	routes := (&api{broker: b, log: log}).routes()
	for _, r := range more {
		maps.Copy(routes, r)
	}
	for pattern, handle := range routes {
		if !strings.HasPrefix(pattern, http.MethodGet) {
			routes[pattern] = func(r *http.Request) (any, error) {
				if b.StandingIn() {
					return nil, errStandingIn
				}
				return handle(r)
			}
		}
	}
	return routes.Handler(anyHost)
}

// Handler serves the routes. Unless anyHost is set, it answers only requests that
// were addressed to an IP address or to localhost.
func (routes Routes) Handler(anyHost bool) http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := checkHost(r); err != nil && !anyHost {
				respond(w, nil, err)
				return
			}
			value, err := handle(r)
			respond(w, value, err)
		})
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

// checkHost stops a web page that has pointed its own name at this machine.
func checkHost(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
		return fmt.Errorf("%w: address this API as localhost or by its IP address", broker.ErrForbidden)
	}
	return nil
}

func respond(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		refusal := refusalOf(err)
		status, value = refusal.Status, refusal
	}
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
		return errors.Join(errInDoubt, err)
	}
	return nil
}

// Done answers a change that has nothing more to tell.
type Done struct {
	Result string `json:"result"`
}

// done logs what an operator has changed.
func (a *api) done(r *http.Request, result string) Done {
	a.log.Info("an operator has made a change", "request", r.Method+" "+r.URL.Path, "result", result, "from", r.RemoteAddr)
	return Done{result}
}
