package server

import (
	"context"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi"
	"github.com/apogeemq/apogee/internal/nameserver"
)

func (s *Server) serveGRPC(v *service, b *broker.Broker, names *nameserver.Registrar) {
	clients := s.grpcClients()
	config := grpcapi.Config{Broker: b, Book: s.book, Sites: names.Sites(), DialFor: s.doors.DialFor, Log: s.config.Log}
	v.background(func(ctx context.Context) { grpcapi.Serve(ctx, clients, config) })
}
