package server

import (
	"net"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/relay"
	"github.com/apogeemq/apogee/internal/transport"
)

// serveRemoting serves the broker's ports whatever this member's role, and the
// connections that other members carry here.
func (s *Server) serveRemoting(v *service, open func(*transport.Conn) transport.Session) (clients *transport.Server) {
	c := &s.config
	clients = transport.NewServer(c.Metrics.Refused, c.Log)
	r := relay.New(s.node, open, s.book, c.Log)
	v.atStopDo(r.Close)
	v.atStopDo(clients.Stop)
	clients.Serve(s.ports.broker, r.OpenClient)
	clients.Serve(s.ports.vip, r.OpenClient)
	clients.Serve(s.doors.fromMembers(s.node.Listen(relay.Service), s.doors.remoting, door.Relayed), r.OpenGuest)
	return clients
}

// grpcClients returns the gRPC connections that this member should serve, whichever
// member they came to. They are of type *door.Conn, and are closed when another leads.
func (s *Server) grpcClients() net.Listener {
	const service = "grpc"
	return relay.AtLeader(s.node, service, s.ports.grpc, s.doors.fromMembers(s.node.Listen(service), s.doors.grpc, door.Introduced))
}
