package server

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/nameserver"
)

func (s *Server) serveKafka(*service, *broker.Broker, *nameserver.Registrar) {}
