// Package refusal has the kinds of error that the broker shares with the packages
// beneath it. Front ends find them, and all other kinds, in package broker.
package refusal

import "errors"

// The kinds.
var (
	ErrInvalid   = errors.New("invalid request")
	ErrForbidden = errors.New("not allowed")
)
