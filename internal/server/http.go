package server

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/console"
	"github.com/apogeemq/apogee/internal/door"
)

const (
	headerPatience  = 10 * time.Second
	requestPatience = 30 * time.Second
	idlePatience    = time.Minute
	maxHeaderBytes  = 32 << 10
	// lastAnswers is how long requests may go on once their broker stops, or no longer leads.
	lastAnswers = 2 * time.Second

	notReady = "starting, catching up, stopping, or without data or a leader"
)

func (s *Server) httpRoutes() http.Handler {
	c, mux := &s.config, http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		report(w, s.failed.Err() == nil, "the broker has failed; its log says why")
	})
	// A full disk leaves the broker ready: consumers must still reach it.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		report(w, s.ready.Load() && s.failed.Err() == nil && s.node.IsReady(), notReady)
	})
	mux.Handle("/api/", toLeader(s.node, &s.api, c.Log))
	s.guard().Serve(mux, admin.MemberRoutes(s.node))
	s.serveGuarded(mux, "GET /metrics", admin.Monitors, c.Metrics.Handler(s.levels, c.Log))
	if c.Profile {
		s.serveGuarded(mux, "/debug/pprof/", admin.Operators, http.HandlerFunc(pprof.Index))
		s.serveGuarded(mux, "/debug/pprof/profile", admin.Operators, http.HandlerFunc(pprof.Profile))
		s.serveGuarded(mux, "/debug/pprof/trace", admin.Operators, http.HandlerFunc(pprof.Trace))
	}
	pages := console.New(console.Config{API: mux, DialFor: s.doors.DialFor, Log: c.Log})
	s.atStopDo(pages.Close)
	mux.Handle("/", pages)
	return mux
}

// securely holds all but health checks to the TLS mode, since a probe has no certificate.
func (s *Server) securely(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := door.From(r.Context())
		if err := s.doors.CheckMode(conn); err != nil && r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
			s.config.Metrics.Refused("tls")
			w.Header().Set("Connection", "close")
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		r = r.WithContext(r.Context())
		r.TLS = conn.TLS()
		next.ServeHTTP(w, r)
	})
}

// serveHTTP sets no limit on an answer's time. The door cuts off a reader that stands still.
func serveHTTP(listener net.Listener, handler http.Handler, log *slog.Logger) (stop func() error) {
	web := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), ConnContext: door.WithConn,
		ReadHeaderTimeout: headerPatience, ReadTimeout: requestPatience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderBytes,
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.Serve(listener) })
	return func() error {
		defer serving.Wait()
		return web.Close()
	}
}

func report(w http.ResponseWriter, ok bool, otherwise string) {
	if !ok {
		http.Error(w, otherwise, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
