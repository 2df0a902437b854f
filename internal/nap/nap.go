// Package nap pauses a goroutine, and wakes one. It imports nothing of the
// broker's, so the client uses it too.
package nap

import (
	"context"
	"time"
)

// For waits for a time, or less if ctx ends. It returns why ctx has ended, if it has.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}

// Wake makes sure that a channel with room for one holds one.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
