package server

import (
	"context"
	"net"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/grpcapi"
	"github.com/apogeemq/apogee/internal/kafka"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/relay"
	"github.com/apogeemq/apogee/internal/remoting"
	"github.com/apogeemq/apogee/internal/transport"
)

// The names under which members bring each other their clients.
const adminService, grpcService = "admin", "grpc"

// openFrontEnds puts a protocol behind each of the clients' ports. They stop in the opposite order.
func (s *Server) openFrontEnds(v *service, b *broker.Broker) error {
	clients := s.serveRemoting(v, b)
	s.serveKafka(v, b, clients)
	names, err := s.serveNames(v, b, clients)
	if err != nil {
		return err
	}
	s.serveGRPC(v, b, names)
	s.serveAPI(v, b, names)
	// First of all at a stop, once the history is saved. If there is nobody to take the lead, it changes nothing.
	v.atStopDo(func() { _ = s.node.Transfer(context.Background(), "") })
	v.atStopDo(b.SaveHistory)
	return nil
}

// serveRemoting serves the broker's ports whatever this member's role, and the
// connections that other members carry here.
func (s *Server) serveRemoting(v *service, b *broker.Broker) (clients *transport.Server) {
	c := &s.config
	clients = transport.NewServer(c.Metrics.Refused, c.Log)
	front := remoting.New(b, s.book, c.Log)
	v.background(front.Watch)
	r := relay.New(s.node, front.Open, s.book, c.Log)
	v.atStopDo(r.Close)
	v.atStopDo(clients.Stop)
	clients.Serve(s.ports.broker, r.OpenClient)
	clients.Serve(s.ports.vip, r.OpenClient)
	clients.Serve(s.fromMembers(relay.Service, s.doors.remoting, door.Relayed), r.OpenGuest)
	return clients
}

// serveKafka relays nothing: Kafka's clients go to the leader by themselves, once any member has named it.
func (s *Server) serveKafka(v *service, b *broker.Broker, clients *transport.Server) {
	front := kafka.New(kafka.Config{Broker: b, Group: s.node, Book: s.book, Log: s.config.Log})
	v.background(front.Watch)
	clients.ServeInOrder(s.ports.kafka, front.Open)
}

// serveNames answers for the group on the name server's port, and registers it with the separate ones.
func (s *Server) serveNames(v *service, b *broker.Broker, clients *transport.Server) (*nameserver.Registrar, error) {
	c, names := &s.config, &s.config.Names
	self := nameserver.Self{Broker: b, Group: s.node, Room: names.Room, SpareRoute: names.SpareRoute}
	registrar := &nameserver.Registrar{Self: self, IP: c.IP, NameServers: names.NameServers, Apache: names.Apache, Dial: s.dialNameServer, Log: c.Log}
	unregister, err := registrar.Start()
	if err != nil {
		return nil, err
	}
	v.atStopDo(unregister)
	b.UseRoutes(registrar)
	clients.Serve(s.ports.nameServer, self.Open)
	return registrar, nil
}

// serveGRPC serves its connections at the leader, whichever member they came to.
func (s *Server) serveGRPC(v *service, b *broker.Broker, names *nameserver.Registrar) {
	clients := relay.AtLeader(s.node, grpcService, s.ports.grpc, s.fromMembers(grpcService, s.doors.grpc, door.Introduced))
	config := grpcapi.Config{Broker: b, Book: s.book, Sites: names.Sites(), DialFor: s.doors.DialFor, Log: s.config.Log}
	v.background(func(ctx context.Context) { grpcapi.Serve(ctx, clients, config) })
}

// serveAPI opens the admin API, also to the requests that other members pass on.
func (s *Server) serveAPI(v *service, b *broker.Broker, names *nameserver.Registrar) {
	c := &s.config
	v.atStop(s.api.open(admin.NewHandler(admin.Config{Broker: b, Node: s.node, Names: names, AnyHost: c.Insecure, More: c.routes, Log: c.Log})))
	v.atStop(serveHTTP(s.fromMembers(adminService, s.doors.web, door.Introduced), &s.api, c.Log))
}

// fromMembers guards the streams on which other members bring the clients of a port.
func (s *Server) fromMembers(service string, port door.Port, way door.Way) net.Listener {
	port.Way = way
	return s.doors.Guard(s.node.Listen(service), port)
}
