package advertise

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	// namePatience outlasts the 30 s for which a cluster's DNS may remember that a name is missing.
	namePatience = 45 * time.Second
	lookupEvery  = time.Second
)

// Patient makes a Lookup wait for a name, since a container may start before its name is published.
func Patient(lookup Lookup, log *slog.Logger) Lookup {
	return func(ctx context.Context, network, host string) ([]netip.Addr, error) {
		ips, err := lookup(ctx, network, host)
		if err != nil {
			log.Warn("waiting for the name in --advertise to resolve", "name", host, "error", err)
		}
		for began := time.Now(); err != nil && time.Since(began) < namePatience; {
			if nap.For(ctx, lookupEvery) != nil {
				break
			}
			ips, err = lookup(ctx, network, host)
		}
		return ips, err
	}
}
