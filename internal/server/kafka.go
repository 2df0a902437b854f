package server

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/kafka"
	"github.com/apogeemq/apogee/internal/transport"
)

// serveKafka relays nothing: Kafka's clients go to the leader by themselves, once any member has named it.
func (s *Server) serveKafka(v *service, clients *transport.Server, b *broker.Broker) {
	front := kafka.New(kafka.Config{Broker: b, Group: s.node, Book: s.book, Log: s.config.Log})
	v.background(front.Watch)
	clients.ServeInOrder(s.ports.kafka, front.Open)
}
