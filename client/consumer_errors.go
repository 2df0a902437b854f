package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Errors of consuming.
var (
	// ErrHandlerTimeout marks a handler that took longer than its consumer's Timeout.
	ErrHandlerTimeout = fmt.Errorf("the handler timed out: %w", context.DeadlineExceeded)
	// ErrHandlerPanic marks a handler that panicked.
	ErrHandlerPanic = errors.New("the handler panicked")
	// ErrNotAssigned marks a queue that this member does not have, or has no longer.
	ErrNotAssigned = errors.New("the queue is not assigned to this member")
	// ErrPollIntervalExceeded marks a poller that has left its group for want of polls.
	ErrPollIntervalExceeded = errors.New("too long between polls")
	// ErrUnreadable marks a message whose body cannot be decompressed.
	ErrUnreadable = errors.New("unreadable message")
)

// Suspend returns an error with which a [Handler] has its message's queue wait
// for d, and then gets the message again. This costs no retry, and the offset
// stays before the message. It is for trouble that is not the message's fault,
// such as a database that is down. cause is logged, and may be nil.
func Suspend(d time.Duration, cause error) error { return &suspension{d, cause} }

type suspension struct {
	length time.Duration
	cause  error
}

func (s *suspension) Error() string {
	return withCause(fmt.Sprint("suspended for ", s.length), s.cause)
}
func (s *suspension) Unwrap() error { return s.cause }

// DeadLetter returns an error with which a [Handler] gives its message up
// without further retries. cause is logged, and may be nil.
func DeadLetter(cause error) error { return &rejection{cause} }

type rejection struct{ cause error }

func (r *rejection) Error() string { return withCause("given up", r.cause) }
func (r *rejection) Unwrap() error { return r.cause }

func withCause(text string, cause error) string {
	if cause == nil {
		return text
	}
	return text + ": " + cause.Error()
}
