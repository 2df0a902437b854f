// Package broker is what Apogee does, whichever protocol asks: it validates
// requests, decides their outcome and writes that into the store's draft.
//
// A method that changes something returns its result at once, with a Commit. The
// caller may tell its client only after the commit has succeeded. If the method
// returns an error, nothing that the request asked for has happened.
package broker

import (
	"context"
	"log/slog"
	"time"

	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/store"
)

// The store's types that front ends handle.
type (
	Commit      = store.Commit
	Messages    = store.Messages
	TopicConfig = store.TopicConfig
	GroupConfig = store.Group
	Watch       = store.Watch
)

// Config holds the broker's settings.
type Config struct {
	Cluster, Name string
	// AutoCreate gives every valid name a route, and lets the first send create the topic.
	AutoCreate bool
	Retention  time.Duration
	// MaxSize caps the log's bytes, at the cost of unexpired messages. 0 means no cap.
	MaxSize int64
	Disk    Disk
	Log     *slog.Logger
}

// Disk tells whether there is room for more messages.
type Disk interface {
	Full() bool
	Refresh() error
}

// Broker is safe for concurrent use.
type Broker struct {
	config  Config
	store   *store.Store
	members group.Registry
	locks   locks
}

// New returns a broker over a store. Run must be called for anything to expire.
func New(s *store.Store, config Config) *Broker {
	return &Broker{config: config, store: s}
}

// Cluster returns the name of the broker's cluster.
func (b *Broker) Cluster() string { return b.config.Cluster }

// Name returns the name of the broker's group.
func (b *Broker) Name() string { return b.config.Name }

// Run expires messages, members and locks, and watches the disk, until ctx ends.
func (b *Broker) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.store.Sealed():
		case <-ticker.C:
		}
		b.members.Expire(time.Now())
		for _, chore := range []func() error{b.config.Disk.Refresh, b.expireLocks, b.retain} {
			if err := chore(); err != nil && ctx.Err() == nil {
				b.config.Log.Error("upkeep failed", "error", err)
			}
		}
	}
}
