package grpcapi

import (
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/sim/disk"
	"github.com/apogeemq/apogee/internal/store"
)

func TestLongCallsAreLimitedAndShared(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	stored, err := store.Open(store.Config{FS: disk.New(), Dir: "/data", Clock: time.Now, Log: log, SegmentSize: 1 << 20, SegmentAge: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	defer stored.Close()
	s := newServer(Config{Broker: broker.New(stored, broker.Config{Log: log})})
	fill := func(tenant string, want int) (ends []func()) {
		c := &call{server: s, ctx: t.Context(), caller: auth.Unsigned(netip.IPv6Loopback()), tenant: tenant}
		for range want + 1 {
			_, end, err := c.beginLong(auth.AnyAccount)
			if err == nil {
				ends = append(ends, end)
			} else if codeOf(err) != pb.Code_TOO_MANY_REQUESTS {
				t.Fatal(err)
			}
		}
		if len(ends) != want {
			t.Fatalf("%q holds %d calls, want %d", tenant, len(ends), want)
		}
		return ends
	}
	for _, end := range append(fill("shop", 40_000), fill("other", 8_000)...) {
		end()
	}
	if left := len(s.longCalls.open); left != 0 {
		t.Fatalf("%d calls are watched after their end", left)
	}
	fill("", 50_000)
}
