// Package server puts a broker together from its parts, starts it and stops it.
package server

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/remoting"
	"github.com/apogeemq/apogee/internal/replica"
	"github.com/apogeemq/apogee/internal/store"
	"github.com/apogeemq/apogee/internal/transport"
)

// The names that users' scripts expect.
const (
	clusterName = "DefaultCluster"
	brokerName  = "broker-a"
)

// roomPatience is how long a stopping server waits for a disk that has no room at all.
const roomPatience = 3 * time.Second

// Server is a running broker with its name server.
type Server struct {
	addresses Addresses
	broker    atomic.Pointer[broker.Broker]
	ready     atomic.Bool
	api       gate
	failed    context.Context
	fail      context.CancelCauseFunc

	// stops undo the steps of the start, last first.
	stops       []func() error
	stopWaiting context.CancelFunc
	close       func() error
}

// Start returns once clients are served. ctx bounds only the start.
func Start(ctx context.Context, c Config) (*Server, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	s := &Server{stopWaiting: func() {}}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.stop)
	if err := s.start(ctx, &c); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.ready.Store(true)
	return s, nil
}

func (s *Server) start(ctx context.Context, c *Config) error {
	if err := env.EnsureDir(c.FS, c.DataDir); err != nil {
		return err
	}
	lock, err := lockDataDir(c.FS, c.DataDir)
	if err != nil {
		return err
	}
	s.atStop(lock.Close)

	// Clients that connect during recovery wait in the kernel's queue.
	var ports listeners
	s.atStop(ports.close)
	if err := ports.open(c); err != nil {
		return err
	}
	s.addresses = ports.addresses(c.IP)
	book, err := advertise.NewBook(ctx, c.Advertise, s.addresses.Broker.Port(), net.DefaultResolver.LookupNetIP)
	if err != nil {
		return err
	}
	s.atStop(s.serveHTTP(ports.http, c))

	b, err := s.startBroker(ctx, c)
	if err != nil {
		return err
	}

	s.broker.Store(b)
	s.atStop(s.api.open(admin.NewHandler(b, c.Insecure, c.Log)))

	clients := transport.NewServer(connectionLimit(), c.Log)
	sessions := remoting.Open(b, book, c.Log)
	clients.Serve(ports.broker, sessions)
	clients.Serve(ports.vip, sessions)
	clients.Serve(ports.nameServer, nameserver.Open(b, book))
	s.atStop(func() error {
		clients.Stop()
		return nil
	})
	return nil
}

func (s *Server) startBroker(ctx context.Context, c *Config) (*broker.Broker, error) {
	if err := c.fit(); err != nil {
		return nil, err
	}
	var waiting context.Context
	waiting, s.stopWaiting = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, s.stopWaiting)()
	disk, err := env.NewReserve(waiting, c.FS, c.DataDir, c.DiskReserve, c.Log)
	if err != nil {
		return nil, err
	}

	data, err := store.Open(store.Config{
		FS: disk, Dir: c.DataDir, Clock: c.Clock, ExactClock: c.ExactClock, Log: c.Log, SegmentSize: c.SegmentSize, SegmentAge: c.segmentAge(),
	})
	if err != nil {
		return nil, err
	}
	s.atStop(data.Close)
	context.AfterFunc(data.Failed(), func() { s.fail(context.Cause(data.Failed())) })

	member, err := replica.New(data.Log(), data, c.Log)
	if err != nil {
		return nil, err
	}
	s.background(func(ctx context.Context) {
		if err := member.Run(ctx); err != nil {
			s.fail(err)
		}
	})

	b := broker.New(data, broker.Config{
		Cluster: clusterName, Name: brokerName, AutoCreate: c.AutoCreate,
		Retention: c.Retention, MaxSize: c.MaxSize, MaxHeld: c.MaxHeld, DelayLevels: c.DelayLevels,
		Clock: c.Clock, Disk: disk, Log: c.Log,
	})
	s.background(b.Run)
	s.background(data.Scrub)
	return b, nil
}

func (s *Server) atStop(stop func() error) { s.stops = append(s.stops, stop) }

// background runs a loop until the stop reaches it.
func (s *Server) background(loop func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	s.atStop(func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// Addresses returns where the server listens.
func (s *Server) Addresses() Addresses { return s.addresses }

// Failed is closed when storage has failed. The server acknowledges nothing more,
// and Close returns the cause.
func (s *Server) Failed() <-chan struct{} { return s.failed.Done() }

// Close finishes the requests that were accepted, and stops.
func (s *Server) Close() error { return s.close() }

func (s *Server) stop() error {
	s.ready.Store(false)
	defer time.AfterFunc(roomPatience, s.stopWaiting).Stop()
	var errs []error
	for _, stop := range slices.Backward(s.stops) {
		errs = append(errs, stop())
	}
	if cause := context.Cause(s.failed); cause != nil {
		return cause
	}
	return errors.Join(errs...)
}
