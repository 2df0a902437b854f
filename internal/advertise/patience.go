package advertise

import (
	"context"
	"log/slog"
	"net/netip"
	"time"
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
			select {
			case <-time.After(lookupEvery):
				ips, err = lookup(ctx, network, host)
			case <-ctx.Done():
				return nil, err
			}
		}
		return ips, err
	}
}
