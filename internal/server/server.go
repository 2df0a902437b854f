// Package server puts a broker together from its parts, starts it and stops it.
package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/store"
)

// roomPatience is how long a stopping server waits for a disk that has no room at all.
const roomPatience = 3 * time.Second

// Server is a running broker with its name server.
type Server struct {
	config Config
	ports  listeners
	doors  doorway
	book   *advertise.Book
	disk   *env.Reserve
	node   *cluster.Node

	// These follow the current service.
	broker atomic.Pointer[broker.Broker]
	ready  atomic.Bool
	// recovering is set until the accounts on the disk are known.
	recovering atomic.Bool
	api        gate

	failed context.Context
	fail   context.CancelCauseFunc

	stack
	stopWaiting context.CancelFunc
	close       func() error
}

// Start returns once clients are served or, for a member without data, once it can
// be given some. ctx bounds only the start.
func Start(ctx context.Context, c Config) (*Server, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	s := &Server{config: c, stopWaiting: func() {}}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(s.stop)
	if err := s.start(ctx, &s.config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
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
	s.recovering.Store(true)
	if c.held == nil {
		c.held = heldPorts{}
		s.atStopDo(c.held.release)
	}
	s.atStopDo(s.ports.close)
	if err := s.openDoors(); err != nil {
		return err
	}
	if s.book, err = advertise.NewBook(ctx, c.Advertise, s.ports.at.Broker.Port(), advertise.Patient(net.DefaultResolver.LookupNetIP, c.Log)); err != nil {
		return err
	}

	var waiting context.Context
	waiting, s.stopWaiting = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, s.stopWaiting)()
	if err := c.fit(); err != nil {
		return err
	}
	if s.disk, err = env.NewReserve(waiting, c.FS, c.DataDir, c.DiskReserve, c.Log); err != nil {
		return err
	}
	if s.node, err = cluster.Open(s.memberConfig(), s.ports.peer); err != nil {
		return err
	}
	s.atStop(s.node.Close)
	// From before recovery, so that a supervisor can tell slow from dead.
	s.atStop(serveHTTP(s.ports.http, s.securely(s.httpRoutes()), c.Log))

	var first *service
	if s.node.HasData() {
		if first, err = s.serve(); err != nil {
			return err
		}
	}
	s.recovering.Store(false)
	s.background(func(ctx context.Context) {
		if err := s.keepServing(ctx, first); err != nil && !errors.Is(err, context.Canceled) {
			s.fail(err)
		}
	})
	return nil
}

func (s *Server) memberConfig() cluster.Config {
	c, at := &s.config, s.ports.at
	card := cluster.Card{
		NameServerPort: at.NameServer.Port(), BrokerPort: at.Broker.Port(), HTTPPort: at.HTTP.Port(),
		GRPCPort: at.GRPC.Port(), KafkaPort: at.Kafka.Port(), Level: c.Level,
	}
	for _, rule := range c.Advertise {
		card.Advertise = append(card.Advertise, rule.String())
	}
	return cluster.Config{
		Site: store.Site{FS: s.disk, Dir: c.DataDir, Log: c.Log},
		Name: c.Names.BrokerName, Card: card, Peers: c.Peers, Master: c.Master, Dial: s.dialMember,
	}
}

// Member returns the server's part in its broker group.
func (s *Server) Member() *cluster.Node { return s.node }

// Addresses returns where the server listens.
func (s *Server) Addresses() Addresses { return s.ports.at }

// Failed is closed when storage has failed, or the group has no more use for this member.
// The server acknowledges nothing more,
// and Close returns the cause.
func (s *Server) Failed() <-chan struct{} { return s.failed.Done() }

// Close finishes the requests that were accepted, and stops.
func (s *Server) Close() error { return s.close() }

func (s *Server) stop() error {
	defer time.AfterFunc(roomPatience, s.stopWaiting).Stop()
	err := s.unwind()
	if cause := context.Cause(s.failed); cause != nil {
		return cause
	}
	return err
}
