// Package demo runs a throw-away broker with the traffic of a small shop.
package demo

import (
	"context"
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/server"
)

// Config is that of a broker which stays small however long it runs. It syncs like any other.
func Config(dataDir string) server.Config {
	c := server.DefaultConfig()
	c.DataDir, c.Retention, c.MaxSize, c.MaxHeld, c.DiskReserve = dataDir, time.Hour, 128<<20, 16<<20, 4<<20
	c.Trace.MaxHistory = 32 << 20
	return c
}

// Demo is a broker and its shop.
type Demo struct {
	Server *server.Server
	shop   *shop
}

// Start takes free ports if it cannot have all of those in config.
func Start(ctx context.Context, config server.Config) (*Demo, error) {
	s, err := server.Start(ctx, config)
	// Systems differ in how they say that a port is taken, and any other failure comes again.
	if err != nil {
		config.NameServerPort, config.BrokerPort, config.HTTPPort = 0, 0, 0
		s, err = server.Start(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	d := &Demo{s, newShop(s.Addresses(), config.Dial, config.Log)}
	if err := d.shop.open(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close stops the shop and then the broker. The data directory is the caller's.
func (d *Demo) Close() error {
	d.shop.close()
	return d.Server.Close()
}
