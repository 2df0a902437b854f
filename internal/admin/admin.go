// Package admin is the HTTP API for operators. Like every front end, it only translates.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/apogeemq/apogee/internal/broker"
)

type api struct {
	broker *broker.Broker
	log    *slog.Logger
}

// NewHandler serves the paths under /api/. Unless anyHost is set, it answers only
// requests that were addressed to an IP address or to localhost.
func NewHandler(b *broker.Broker, anyHost bool, log *slog.Logger) http.Handler {
	a, mux := &api{b, log}, http.NewServeMux()
	for pattern, handle := range map[string]func(*http.Request) (any, error){
		"GET /api/v1/timers":                             a.listTimers,
		"DELETE /api/v1/timers/{position}":               a.recall,
		"GET /api/v1/transactions":                       a.listTransactions,
		"POST /api/v1/transactions/{position}/{outcome}": a.settle,
	} {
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

var statuses = map[error]int{
	broker.ErrInvalid:     http.StatusBadRequest,
	broker.ErrForbidden:   http.StatusForbidden,
	broker.ErrNoMessage:   http.StatusNotFound,
	broker.ErrTooLate:     http.StatusConflict,
	broker.ErrUnavailable: http.StatusServiceUnavailable,
}

func respond(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		status, value = http.StatusInternalServerError, map[string]string{"error": err.Error()}
		for kind, code := range statuses {
			if errors.Is(err, kind) {
				status = code
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Only a client that has gone makes it fail.
}
