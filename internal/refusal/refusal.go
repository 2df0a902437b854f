// Package refusal has the kinds of error that the broker shares with the packages
// beneath it. Front ends find them, and all other kinds, in package broker.
package refusal

import "errors"

// The kinds.
var (
	ErrInvalid       = errors.New("invalid request")
	ErrForbidden     = errors.New("not allowed")
	ErrLimit         = errors.New("limit reached")
	ErrNoMessage     = errors.New("no such message")
	ErrTooLate       = errors.New("too late")
	ErrOutOfSequence = errors.New("the batch is out of sequence")
	ErrOldEpoch      = errors.New("the producer's epoch is over")
)
