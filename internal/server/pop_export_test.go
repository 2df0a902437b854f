package server

import "github.com/apogeemq/apogee/internal/broker"

// RunningBroker lets tests call what front ends call.
func RunningBroker(s *Server) *broker.Broker { return s.broker.Load() }
