package nameserver

import (
	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/transport"
)

// Open serves a broker that is in no group.
func Open(b *broker.Broker, book *advertise.Book) func(*transport.Conn) transport.Session {
	return func(c *transport.Conn) transport.Session {
		return Self{Broker: b, Group: lone{address: book.For(c.Local.Addr(), c.Remote.Addr()).Route}}.Open(c)
	}
}

type lone struct {
	cluster.Group
	address string
}

func (l lone) View() *cluster.View {
	return &cluster.View{Role: cluster.Leading, Self: cluster.Member{Card: cluster.Card{Advertise: []string{l.address}}}}
}
