package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/apogeemq/apogee/internal/cluster"
)

const adminService = "admin"

// toLeader passes admin requests on to the leader, if that is another member.
// Without one, the local handler answers what it can.
func toLeader(group cluster.Group, local http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := group.View()
		if v.Leader == nil || v.Leader.ID == v.Self.ID {
			local.ServeHTTP(w, r)
			return
		}
		proxy := httputil.ReverseProxy{
			// The Host header stays, for the leader to check.
			Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", v.Leader.Address },
			Transport: &http.Transport{
				DisableKeepAlives: true, ResponseHeaderTimeout: httpPatience,
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
					return group.Dial(ctx, *v.Leader, adminService)
				},
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, "the leader did not answer, so a change may or may not have been made: "+err.Error(), http.StatusBadGateway)
			},
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		proxy.ServeHTTP(w, r)
	})
}
