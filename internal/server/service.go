package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/store"
)

// service is all that runs on one open store. A member of a group may go through
// several, with the wait for a copy between them.
type service struct {
	stack
	tenure *cluster.Tenure
}

// keepServing starts a service whenever there is data and none runs, until ctx ends.
func (s *Server) keepServing(ctx context.Context, current *service) error {
	for {
		if current == nil {
			var err error
			if current, err = s.serveAfterFetch(ctx); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return current.unwind()
		case <-current.tenure.Ended():
		}
		if err := current.tenure.Err(); err != nil {
			s.fail(err)
		}
		if err := current.unwind(); err != nil || s.failed.Err() != nil {
			return err
		}
		current = nil
	}
}

// serveAfterFetch keeps the clients' ports shut meanwhile, so that they go to another member.
func (s *Server) serveAfterFetch(ctx context.Context) (*service, error) {
	s.ports.closeClients()
	if err := s.node.Fetch(ctx); err != nil {
		return nil, err
	}
	if err := s.ports.openClients(&s.config); err != nil {
		return nil, err
	}
	return s.serve()
}

func (s *Server) serve() (*service, error) {
	v := new(service)
	if err := s.startService(v); err != nil {
		return nil, errors.Join(err, v.unwind())
	}
	s.ready.Store(true)
	v.atStopDo(func() { s.ready.Store(false) })
	return v, nil
}

func (s *Server) startService(v *service) error {
	c := &s.config
	data, err := store.Open(store.Config{
		FS: s.disk, Dir: c.DataDir, Clock: c.Clock, ExactClock: c.ExactClock, Log: c.Log, Metrics: c.Metrics,
		SegmentSize: c.SegmentSize, SegmentAge: c.segmentAge(),
	})
	if err != nil && (len(c.Peers) > 0 || c.Master != "") {
		return fmt.Errorf("%w (a member of a group needs no backup: while the others are whole, start it with an empty directory)", err)
	}
	if err != nil {
		return err
	}
	v.atStop(data.Close)
	context.AfterFunc(data.Failed(), func() { s.fail(context.Cause(data.Failed())) })

	if v.tenure, err = s.node.Serve(data); err != nil {
		return err
	}
	v.atStop(v.tenure.Close)
	if err := v.tenure.Err(); err != nil {
		return err
	}

	b := broker.New(data, broker.Config{
		Cluster: c.Names.Cluster, Name: c.Names.BrokerName, AutoCreate: c.AutoCreate,
		Retention: c.Retention, MaxSize: c.MaxSize, MaxHeld: c.MaxHeld, DelayLevels: c.DelayLevels, Trace: c.Trace,
		Access: s.brokerAccess(), Clock: c.Clock, Disk: s.disk, Log: c.Log, Metrics: c.Metrics,
	})
	s.broker.Store(b)
	if err := s.startAccess(v, b); err != nil {
		return err
	}
	v.background(func(ctx context.Context) { s.node.WhileLeading(ctx, b.Run) })
	v.background(func(ctx context.Context) {
		b.AwaitTrims(ctx, func() bool { return s.node.View().Role == cluster.Following })
	})
	v.background(data.Scrub)
	v.background(func(ctx context.Context) { c.Metrics.Watch(ctx, s.levels) })
	return s.openFrontEnds(v, b)
}
