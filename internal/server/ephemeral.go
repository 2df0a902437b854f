package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/env"
)

const (
	ephemeralSegmentSize = 16 << 20
	ephemeralReserve     = 1 << 20
	// maxAhead keeps the clock's lead within a Duration.
	maxAhead = 100 * 365 * 24 * time.Hour
)

var errStopped = fmt.Errorf("%w: it is stopped; restart it first", broker.ErrUnavailable)

// Ephemeral is a server for tests. Its data is thrown away, and its clock can be moved ahead.
type Ephemeral struct {
	ahead      atomic.Int64
	removeData func() error

	mu     sync.Mutex
	config Config
	server *Server // The last one started.
}

// EphemeralConfig is DefaultConfig on free ports.
func EphemeralConfig() Config {
	c := DefaultConfig()
	c.NameServerPort, c.BrokerPort, c.HTTPPort = 0, 0, 0
	return c
}

// StartEphemeral is Start, with a clock of its own. On the machine's file system it
// also makes its own data directory, and syncs nothing.
func StartEphemeral(ctx context.Context, c Config) (*Ephemeral, error) {
	if len(c.Peers) > 0 || c.Master != "" {
		return nil, errors.New("an ephemeral broker syncs nothing and moves its clock, so it cannot join a group; leave out --peers and --master")
	}
	e := &Ephemeral{removeData: func() error { return nil }}
	if _, onDisk := c.FS.(env.OS); onDisk {
		dir, err := os.MkdirTemp("", "apogee-")
		if err != nil {
			return nil, err
		}
		c.FS, c.DataDir, e.removeData = unsyncedFS{c.FS}, dir, func() error { return os.RemoveAll(dir) }
	}
	c.SegmentSize, c.DiskReserve = ephemeralSegmentSize, ephemeralReserve
	c.Clock, c.ExactClock = e.Now, true
	c.routes, c.held = e.clockRoutes(), heldPorts{}
	e.config = c
	if err := e.start(ctx); err != nil {
		c.held.release()
		return nil, errors.Join(err, e.removeData())
	}
	return e, nil
}

func (e *Ephemeral) start(ctx context.Context) error {
	s, err := Start(ctx, e.config)
	if err != nil {
		return err
	}
	at, c := s.Addresses(), &e.config
	e.server, c.NameServerPort, c.BrokerPort, c.HTTPPort = s, at.NameServer.Port(), at.Broker.Port(), at.HTTP.Port()
	c.PeerPort, c.GRPCPort, c.KafkaPort = at.Peer.Port(), new(at.GRPC.Port()), new(at.Kafka.Port())
	return nil
}

// Server returns the server that runs, or that ran last.
func (e *Ephemeral) Server() *Server {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.server
}

func (e *Ephemeral) broker() (*broker.Broker, error) {
	s := e.Server()
	if !s.ready.Load() {
		return nil, errStopped
	}
	return s.broker.Load(), nil
}

// CreateTopic creates a topic, or changes its number of queues.
func (e *Ephemeral) CreateTopic(name string, queues int32) error {
	b, err := e.broker()
	if err != nil {
		return err
	}
	commit, err := b.PutTopic(broker.TopicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Readable: true, Writable: true})
	return errors.Join(err, commit.Wait())
}

// Now returns the time on the broker's clock.
func (e *Ephemeral) Now() time.Time { return time.Now().Add(time.Duration(e.ahead.Load())) }

// Advance moves the clock ahead, and returns once what fell due has been acted on.
func (e *Ephemeral) Advance(ctx context.Context, by time.Duration) error {
	b, err := e.broker()
	if err != nil {
		return err
	}
	if by < 0 || by > maxAhead-time.Duration(e.ahead.Load()) {
		return fmt.Errorf("%w: the clock cannot move by %v; it goes only ahead, and by 100 years in all", broker.ErrInvalid, by)
	}
	// Due times are rounded up to a millisecond, so a move by exactly a message's delay must be too.
	fraction := time.Duration(e.Now().Add(by).Nanosecond()) % time.Millisecond
	e.ahead.Add(int64(by + (time.Millisecond-fraction)%time.Millisecond))
	return b.CatchUp(ctx)
}

// Restart stops the server if it runs, and starts it on the same ports and data.
func (e *Ephemeral) Restart(ctx context.Context) error {
	if err := e.Server().Close(); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.start(ctx)
}

// Close stops the server and removes its data.
func (e *Ephemeral) Close() error {
	err := e.Server().Close()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.config.held.release()
	return errors.Join(err, e.removeData())
}
