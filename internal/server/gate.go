package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/door"
)

// gate passes requests to a handler only while the broker behind it runs.
type gate struct {
	mu      sync.RWMutex
	handler http.Handler
	// overdue ends the requests that hold up a stop, such as a live tail.
	overdue context.Context
}

func (g *gate) open(handler http.Handler) (closeGate func() error) {
	overdue, cutOff := context.WithCancel(context.Background())
	set := func(h http.Handler) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.handler, g.overdue = h, overdue
	}
	set(handler)
	return func() error {
		defer time.AfterFunc(lastAnswers, cutOff).Stop()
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
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(g.overdue, func() {
		cancel()
		if conn := door.From(ctx); conn != nil {
			conn.Close()
		}
	})()
	g.handler.ServeHTTP(w, r.WithContext(ctx))
}
