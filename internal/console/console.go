// Package console is the web console. It is a client of the admin API, which it calls as
// the account that has signed in, so it decides nothing about rights and audits nothing.
package console

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

// policy lets pages load only our own files, and run nothing that is inline or made of text.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Config says how the console reaches the admin API.
type Config struct {
	// API serves this member's admin API, and is called in process.
	API http.Handler
	// DialFor connects to another broker group's HTTP port on behalf of a browser.
	DialFor func(ctx context.Context, address string, browser netip.AddrPort) (net.Conn, error)
	Log     *slog.Logger
}

// Console is an http.Handler. It costs next to nothing until a page is asked for.
type Console struct {
	config   Config
	handler  func() http.Handler
	sessions sessions
	jobs     jobs
}

// New returns a console, which must be closed.
func New(config Config) *Console {
	c := &Console{config: config}
	c.handler = sync.OnceValue(c.newHandler)
	c.jobs.ctx, c.jobs.stopAll = context.WithCancel(context.Background())
	return c
}

// Close stops the replays and resizes that are running.
func (c *Console) Close() { c.jobs.close() }

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	c.handler().ServeHTTP(w, r)
}

func (c *Console) newHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /assets/{file}", serveAsset)
	for _, r := range routes {
		c.handle(mux, r, (*visit).admit)
	}
	for _, r := range openRoutes {
		c.handle(mux, r, func(*visit) error { return nil })
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

func (c *Console) handle(mux *http.ServeMux, r route, admit func(*visit) error) {
	if r.show != nil {
		mux.Handle("GET "+r.path, c.serve(admit, r, r.show))
	}
	if r.do != nil {
		mux.Handle("POST "+r.path, c.serve(admit, r, func(v *visit) error {
			err := r.do(v)
			if err == nil || r.show == nil {
				return err
			}
			v.refuse(err)
			return r.show(v)
		}))
	}
}
