package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestHealthOfARunningBroker(t *testing.T) {
	r := newRig(t)
	r.has(r.run("health"), "ok")
	r.has(r.run("health --live"), "ok")
}

func TestHealthTellsAliveFromReadyAndFromGone(t *testing.T) {
	waiting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprint(w, "no leader")
		}
	}))
	defer waiting.Close()
	r := &rig{T: t, server: waiting.URL}
	r.has(r.run("health --live"), "ok")
	r.fails("health", "503", "no leader")

	gone := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer gone.Close()
	r.server = gone.URL
	r.fails("health --live", "no broker answers", "--server")
}
