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

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/cluster"
)

const (
	maxHTTPConnections = 64
	httpPatience       = 5 * time.Second
	notReady           = "starting, stopping, or without data or a leader"
)

func (s *Server) httpRoutes() http.Handler {
	c, mux := &s.config, http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		report(w, s.failed.Err() == nil, "the broker has failed; its log says why")
	})
	// A full disk leaves the broker ready: consumers must still reach it.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		v := s.node.View()
		report(w, s.ready.Load() && s.failed.Err() == nil && (v.Leader != nil || v.Role == cluster.StandingIn), notReady)
	})
	mux.Handle("/api/", toLeader(s.node, &s.api, c.Log))
	admin.ServeMember(mux, s.node, c.Insecure)
	if c.Profile {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func serveHTTP(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func() error) {
	web := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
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
