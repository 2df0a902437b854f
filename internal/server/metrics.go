package server

import (
	"context"
	"errors"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/metrics"
)

// levels is the source of the server's gauges. It works without a broker too.
func (s *Server) levels(ctx context.Context) (metrics.Levels, error) {
	v := s.node.View()
	l := metrics.Levels{Leads: v.Role == cluster.Leading, HasLeader: v.Leader != nil, Term: v.Term, Replicas: s.node.Replicas(ctx)}
	free, err := s.disk.Free(s.config.DataDir)
	if !s.disk.Full() {
		l.DiskRoom = max(free-s.config.DiskReserve, 0)
	}
	s.node.WhileOpen(func() {
		if s.ready.Load() {
			err = errors.Join(err, s.broker.Load().ReadLevels(&l))
		}
	})
	return l, err
}
