package server

import (
	"net"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/nameserver"
	"github.com/apogeemq/apogee/internal/transport"
)

// Names say how clients find a broker group.
type Names struct {
	Cluster, BrokerName string
	// Room is where the group stands, for clients that prefer near brokers.
	Room string
	// NameServers are the HOST:PORT of separate name servers to register with.
	NameServers []string
}

// DefaultNames returns the names that users' scripts expect.
func DefaultNames() Names { return Names{Cluster: "DefaultCluster", BrokerName: "broker-a"} }

// serveNames answers for the group on the name server's port. It returns the admin
// routes that need to know of other groups.
func serveNames(c *Config, names Names, listener net.Listener, clients *transport.Server, b *broker.Broker, group cluster.Group, book *advertise.Book) (routes admin.Routes, stop func() error, err error) {
	clients.Serve(listener, nameserver.Open(b, book))
	return nil, func() error { return nil }, nil
}
