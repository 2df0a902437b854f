package server

import (
	"log/slog"
	"net"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/relay"
	"github.com/apogeemq/apogee/internal/transport"
)

// serveClients serves the broker's ports whatever this member's role, and the
// connections that other members carry here. stop must follow clients.Stop.
func serveClients(
	clients *transport.Server, listeners []net.Listener, open func(*transport.Conn) transport.Session,
	group cluster.Group, book *advertise.Book, log *slog.Logger,
) (stop func()) {
	r := relay.New(group, open, book, log)
	for _, listener := range listeners {
		clients.Serve(listener, r.OpenClient)
	}
	clients.Serve(group.Listen(relay.Service), r.OpenGuest)
	return r.Close
}
