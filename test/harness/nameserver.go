package harness

import (
	"context"
	"testing"
)

// NameServer is a running "apogee nameserver".
type NameServer struct {
	*Process
	// Address is its host:port.
	Address string
}

// ServeNameServer starts a name server for one test, on a free port.
func ServeNameServer(tb testing.TB, flags ...string) *NameServer {
	tb.Helper()
	path, err := Binary()
	if err != nil {
		tb.Fatal(err)
	}
	process, err := startProcess("apogee nameserver", append([]string{path, "nameserver", "--port", "0", "--log-format", "json"}, flags...))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if process.Kill(); tb.Failed() {
			tb.Logf("logs of the name server:\n%s", process.Logs())
		}
	})
	ctx, cancel := context.WithTimeout(tb.Context(), startTimeout)
	defer cancel()
	var ready Apogee
	if err := process.WaitForLine(ctx, ready.adoptReadyLine); err != nil {
		tb.Fatal(err)
	}
	return &NameServer{process, ready.NameServer}
}
