package broker

import (
	"errors"

	"github.com/apogeemq/apogee/internal/store"
)

// The kinds of refusal, for front ends to turn into their own codes. An error of
// no kind is the broker's own failure.
var (
	ErrInvalid        = errors.New("invalid request")
	ErrIllegalMessage = errors.New("illegal message")
	ErrForbidden      = errors.New("not allowed")
	ErrLimit          = errors.New("limit reached")
	ErrNoTopic        = errors.New("no such topic")
	ErrNoQueue        = errors.New("no such queue")
	ErrNoSubscription = errors.New("no such subscription")
	ErrDiskFull       = errors.New("the broker's disk is full; sends resume by themselves when it has room")
	ErrUnavailable    = store.ErrReadOnly
	ErrSearchTooWide  = store.ErrSearchTooWide
)
