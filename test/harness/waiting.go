package harness

import (
	"errors"
	"testing"
	"time"
)

// Until repeats try until it succeeds, and fails the test once patience has run out.
// It runs on the test's goroutine, so try may fail the test itself.
func Until(tb testing.TB, patience time.Duration, what string, try func() error) {
	tb.Helper()
	const firstPause, longestPause = 20 * time.Millisecond, 100 * time.Millisecond
	for began, pause := time.Now(), firstPause; ; pause = min(2*pause, longestPause) {
		err := try()
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			tb.Fatalf("waited %v in vain until %s: %v", patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Await is Until for a condition.
func Await(tb testing.TB, patience time.Duration, what string, holds func() bool) {
	tb.Helper()
	Until(tb, patience, what, func() error {
		if holds() {
			return nil
		}
		return errors.New("it does not hold")
	})
}
