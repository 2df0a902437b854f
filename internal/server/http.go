package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxHTTPConnections = 64
	httpPatience       = 5 * time.Second
	notReady           = "starting or stopping"
)

// serveHTTP runs from before recovery, so that a supervisor can tell slow from dead.
func (s *Server) serveHTTP(listener net.Listener, c *Config) (stop func() error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		report(w, s.failed.Err() == nil, "storage has failed")
	})
	// A full disk leaves the broker ready: consumers must still reach it.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		report(w, s.ready.Load() && s.failed.Err() == nil, notReady)
	})
	mux.Handle("/api/", &s.api)
	if c.Profile {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	web := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(c.Log.Handler(), slog.LevelWarn),
		ReadTimeout: httpPatience, WriteTimeout: httpPatience, MaxHeaderBytes: 64 << 10,
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(netutil.LimitListener(listener, maxHTTPConnections)) })
	return func() error {
		defer serving.Wait()
		return web.Close()
	}
}

// gate passes requests to a handler only while the broker behind it runs.
type gate struct {
	mu      sync.RWMutex
	handler http.Handler
}

func (g *gate) open(handler http.Handler) (closeGate func() error) {
	set := func(h http.Handler) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.handler = h
	}
	set(handler)
	return func() error {
		set(nil)
		return nil
	}
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.handler == nil {
		report(w, false, notReady)
		return
	}
	g.handler.ServeHTTP(w, r)
}

func report(w http.ResponseWriter, ok bool, otherwise string) {
	if !ok {
		http.Error(w, otherwise, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
