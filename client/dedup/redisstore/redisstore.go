// Package redisstore keeps the claims of package dedup in Redis.
//
// Each message is one Redis key that expires by itself. The store is as durable as
// Redis is set up to be: what an eviction, a restart or a failover forgets can be
// handled again, but is never lost.
package redisstore

import (
	"cmp"
	"context"
	"encoding/hex"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/apogeemq/apogee/client/dedup"
)

// A key's value is its owner in hexadecimal, or this.
const handled = "handled"

var (
	// claim returns the value that the key has afterwards.
	claim = redis.NewScript(`
		local holder = redis.call('GET', KEYS[1])
		if holder and holder ~= ARGV[1] then return holder end
		redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
		return ARGV[1]`)
	release = redis.NewScript(`
		if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
		return redis.call('DEL', KEYS[1])`)
)

// Config holds a store's settings.
type Config struct {
	// Window is how long a handled message is remembered: [dedup.DefaultTime] unless set.
	Window time.Duration
	// Prefix starts every Redis key: "apogee:dedup:" unless set.
	Prefix string
}

// Store is a [dedup.Store].
type Store struct {
	redis  redis.Cmdable
	config Config
}

// New returns a store over a single server, a sentinel group or a cluster.
func New(client redis.Cmdable, config Config) *Store {
	config.Window, config.Prefix = cmp.Or(config.Window, dedup.DefaultTime), cmp.Or(config.Prefix, "apogee:dedup:")
	return &Store{client, config}
}

func (s *Store) name(key dedup.Key) string { return s.config.Prefix + hex.EncodeToString(key[:]) }

// Window implements [dedup.Store].
func (s *Store) Window() dedup.Window { return dedup.Window{Time: s.config.Window} }

// Claim implements [dedup.Store].
func (s *Store) Claim(ctx context.Context, key dedup.Key, owner dedup.Owner, lease time.Duration) (dedup.Verdict, error) {
	me := hex.EncodeToString(owner[:])
	holder, err := within(ctx, func() (string, error) {
		return claim.Run(ctx, s.redis, []string{s.name(key)}, me, lease.Milliseconds()).Text()
	})
	switch holder {
	case me:
		return dedup.Granted, err
	case handled:
		return dedup.Handled, err
	default:
		return dedup.Taken, err
	}
}

// Confirm implements [dedup.Store].
func (s *Store) Confirm(ctx context.Context, key dedup.Key) error {
	_, err := within(ctx, func() (string, error) { return s.redis.Set(ctx, s.name(key), handled, s.config.Window).Result() })
	return err
}

// Release implements [dedup.Store].
func (s *Store) Release(ctx context.Context, key dedup.Key, owner dedup.Owner) error {
	_, err := within(ctx, func() (any, error) {
		return release.Run(ctx, s.redis, []string{s.name(key)}, hex.EncodeToString(owner[:])).Result()
	})
	return err
}

// within returns when ctx ends. By default go-redis waits for a reply until its own
// time-out instead, and the command is left to that.
func within[T any](ctx context.Context, command func() (T, error)) (T, error) {
	var reply, none T
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = command()
		done <- err
	}()
	select {
	case err := <-done:
		return reply, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
