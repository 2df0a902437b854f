package harness

import (
	"context"
	"testing"
	"time"
)

// startTimeout is far above the usual start, for a loaded machine.
const startTimeout = 30 * time.Second

// Serve starts a broker for one test, in a temporary directory unless config
// names one. When the test ends it is killed, and its logs are shown on failure.
func Serve(tb testing.TB, config ApogeeConfig) *Apogee {
	tb.Helper()
	if config.DataDir == "" {
		config.DataDir = tb.TempDir()
	}
	if _, err := Binary(); err != nil { // Build before the clock starts.
		tb.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(tb.Context(), startTimeout)
	defer cancel()
	a, err := StartApogee(ctx, config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		a.Kill()
		if tb.Failed() {
			tb.Logf("logs of the broker's last run:\n%s", a.Logs())
		}
	})
	return a
}

// ServeProxy starts a proxy that is closed when the test ends.
func ServeProxy(tb testing.TB, config ProxyConfig) *Proxy {
	tb.Helper()
	p, err := StartProxy(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(p.Close)
	return p
}
