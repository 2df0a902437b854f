package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/relay"
)

// toLeader passes admin requests on to the leader, if that is another member.
// Without one, the local handler answers what it can.
func toLeader(group cluster.Group, local http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leader := group.View().OtherLeader()
		if leader == nil {
			local.ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		go whenDeposed(ctx, group, leader.ID, cancel)
		proxy := httputil.ReverseProxy{
			// The Host header stays, for the leader to check.
			Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", leader.Address },
			Transport: &http.Transport{
				DisableKeepAlives: true, DisableCompression: true,
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
					return relay.Introduce(ctx, group, *leader, adminService, guestOf(r))
				},
			},
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
				http.Error(w, "the leader did not answer, so a change may or may not have been made: "+err.Error(), http.StatusBadGateway)
			},
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		proxy.ServeHTTP(w, r.WithContext(ctx))
	})
}

func guestOf(r *http.Request) door.Guest {
	client, _ := netip.ParseAddrPort(r.RemoteAddr) // An unknown address is in no range.
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return door.Guest{Client: client, Reached: door.AddressOf(local), Member: door.IsMember(door.From(r.Context()))}
}

// whenDeposed gives up on a leader that has been replaced, since a frozen one never answers.
func whenDeposed(ctx context.Context, group cluster.Group, asked uint64, giveUp func()) {
	for v := range cluster.Views(ctx, group) {
		if v.Leader == nil || v.Leader.ID != asked {
			break
		}
	}
	if nap.For(ctx, lastAnswers) == nil {
		giveUp()
	}
}
