package advertise_test

import (
	"context"
	"log/slog"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/advertise"
)

func TestALateNameIsAwaitedForAWhile(t *testing.T) {
	for _, c := range []struct {
		published, stopped, waited time.Duration
		found                      bool
	}{
		{0, time.Hour, 0, true},
		{31 * time.Second, time.Hour, 31 * time.Second, true},
		{time.Minute, time.Hour, 45 * time.Second, false},
		{time.Minute, 2500 * time.Millisecond, 2500 * time.Millisecond, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			late := func(ctx context.Context, network, host string) ([]netip.Addr, error) {
				if time.Since(began) < c.published {
					host = "unknown.test"
				}
				return lookup(ctx, network, host)
			}
			ctx, cancel := context.WithTimeout(t.Context(), c.stopped)
			defer cancel()
			_, err := advertise.Patient(late, slog.New(slog.DiscardHandler))(ctx, "ip", "mq.test")
			if waited := time.Since(began); (err == nil) != c.found || waited != c.waited {
				t.Errorf("%+v: %v after %v", c, err, waited)
			}
		})
	}
}
