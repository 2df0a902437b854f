package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/door"
)

// errStandingIn refuses what a slave would accept, keep in memory only, and forget.
var errStandingIn = fmt.Errorf("%w: this slave has no master, so nothing was changed; start the master, or see apogee cluster promote --force", broker.ErrUnavailable)

// kinds gives each kind of error its status and its code. The first match counts.
var kinds = []struct {
	err    error
	status int
	code   string
}{
	{access.ErrInDoubt, http.StatusInternalServerError, "in-doubt"},
	{broker.ErrInvalid, http.StatusBadRequest, "invalid"},
	{broker.ErrIllegalMessage, http.StatusBadRequest, "illegal-message"},
	{broker.ErrSearchTooWide, http.StatusBadRequest, "search-too-wide"},
	{auth.ErrUnauthenticated, http.StatusUnauthorized, "unauthenticated"},
	{auth.ErrDenied, http.StatusForbidden, "denied"},
	{auth.ErrThrottled, http.StatusTooManyRequests, "throttled"},
	{door.ErrFull, http.StatusTooManyRequests, "too-many-connections"},
	{access.ErrNoAccount, http.StatusNotFound, "no-account"},
	{broker.ErrForbidden, http.StatusForbidden, "forbidden"},
	{broker.ErrNoTopic, http.StatusNotFound, "no-topic"},
	{broker.ErrNoGroup, http.StatusNotFound, "no-group"},
	{broker.ErrNoQueue, http.StatusNotFound, "no-queue"},
	{broker.ErrNoSubscription, http.StatusNotFound, "no-subscription"},
	{broker.ErrNoMessage, http.StatusNotFound, "no-message"},
	{broker.ErrTooLate, http.StatusConflict, "too-late"},
	{broker.ErrExists, http.StatusConflict, "exists"},
	{broker.ErrLimit, http.StatusConflict, "limit"},
	{broker.ErrQuotaFull, http.StatusInsufficientStorage, "quota-full"},
	{broker.ErrDiskFull, http.StatusInsufficientStorage, "disk-full"},
	{broker.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
}

// Refusal is an error as it travels. errors.Is finds the broker's kind in it.
type Refusal struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`
}

func (r *Refusal) Error() string { return r.Message }

func (r *Refusal) Unwrap() error {
	for _, kind := range kinds {
		if kind.code == r.Code {
			return kind.err
		}
	}
	return nil
}

// refusalOf lets a route choose its own status by returning a Refusal.
func refusalOf(err error) *Refusal {
	if own, ok := errors.AsType[*Refusal](err); ok {
		return &Refusal{own.Status, own.Code, err.Error()}
	}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return &Refusal{kind.status, kind.code, err.Error()}
		}
	}
	return &Refusal{http.StatusInternalServerError, "failed", err.Error()}
}
