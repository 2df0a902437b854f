package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/env"
)

const (
	// vipDistance is how far below the broker's port Java clients expect the VIP port.
	vipDistance = 2
	portTries   = 50

	usualBrokerPort, usualGRPCPort, usualKafkaPort = 10911, 8081, 9092
)

// Addresses are where a server listens.
type Addresses struct{ NameServer, Broker, GRPC, Kafka, HTTP, Peer netip.AddrPort }

type listeners struct {
	nameServer, broker, vip, grpc, kafka, http, peer net.Listener
	at                                               Addresses
	doors                                            *doorway
}

// heldPorts stay ours while they are shut. The system would give one that it has
// chosen to the next outgoing connection, and we could not open it again.
type heldPorts map[uint16]func()

func (h heldPorts) hold(listener net.Listener) {
	if port := addressOf(listener).Port(); h[port] == nil {
		if release := env.HoldPort(listener); release != nil {
			h[port] = release
		}
	}
}

func (h heldPorts) release() {
	for _, release := range h {
		release()
	}
	clear(h)
}

func (l *listeners) listen(c *Config, what, flag string, port uint16, kind door.Port) (net.Listener, error) {
	listener, err := bind(c, what, flag, port)
	if err != nil {
		return nil, err
	}
	return l.doors.Guard(listener, kind), nil
}

func bind(c *Config, what, flag string, port uint16) (net.Listener, error) {
	address := netip.AddrPortFrom(c.IP, port)
	listener, err := c.Listen("tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the %s port %s is in use; stop what listens there, or change %s", what, address, flag)
	}
	if err != nil {
		return nil, err
	}
	c.held.hold(listener)
	return listener, nil
}

// open also settles the ports that were left to the system.
func (l *listeners) open(c *Config) (err error) {
	if c.PeerPort == 0 && c.BrokerPort != 0 {
		c.PeerPort = c.BrokerPort + 1
	}
	var grpc, kafka uint16
	if c.BrokerPort == usualBrokerPort {
		grpc, kafka = usualGRPCPort, usualKafkaPort
	}
	c.GRPCPort, c.KafkaPort = cmp.Or(c.GRPCPort, &grpc), cmp.Or(c.KafkaPort, &kafka)
	if err := l.openClients(c); err != nil {
		return err
	}
	if l.http, err = l.listen(c, "HTTP", "--http-port", c.HTTPPort, l.doors.web); err != nil {
		return err
	}
	if l.peer, err = l.listen(c, "peer", "--peer-port", c.PeerPort, l.doors.peer); err != nil {
		return err
	}
	at := func(listener net.Listener) netip.AddrPort {
		return netip.AddrPortFrom(c.IP, addressOf(listener).Port())
	}
	l.at = Addresses{at(l.nameServer), at(l.broker), at(l.grpc), at(l.kafka), at(l.http), at(l.peer)}
	c.NameServerPort, c.BrokerPort = l.at.NameServer.Port(), l.at.Broker.Port()
	c.GRPCPort, c.KafkaPort = new(l.at.GRPC.Port()), new(l.at.Kafka.Port())
	return nil
}

func (l *listeners) openClients(c *Config) (err error) {
	if l.nameServer, err = l.listen(c, "name server", "--nameserver-port", c.NameServerPort, l.doors.remoting); err != nil {
		return err
	}
	if err := l.openBroker(c); err != nil {
		return err
	}
	if l.grpc, err = l.listen(c, "gRPC", "--grpc-port", *c.GRPCPort, l.doors.grpc); err != nil {
		return err
	}
	l.kafka, err = l.listen(c, "Kafka", "--kafka-port", *c.KafkaPort, l.doors.kafka)
	return err
}

func (l *listeners) openBroker(c *Config) error {
	for try := 1; ; try++ {
		broker, err := bind(c, "broker", "--broker-port", c.BrokerPort)
		if err != nil {
			return err
		}
		l.broker = l.doors.Guard(broker, l.doors.remoting)
		vip, mayRetry := addressOf(broker).Port()-vipDistance, c.BrokerPort == 0 && try < portTries
		// Asked for by its number, the VIP port could be one that another server has shut for a while.
		if !mayRetry || !env.IsPortHeld(broker, vip) {
			l.vip, err = l.listen(c, "VIP", "--broker-port, which is 2 above it", vip, l.doors.remoting)
			if err == nil || !mayRetry {
				return err
			}
		}
		l.broker.Close()
	}
}

func (l *listeners) closeClients() { closeAll(l.nameServer, l.broker, l.vip, l.grpc, l.kafka) }

func (l *listeners) close() {
	l.closeClients()
	closeAll(l.http, l.peer)
}

func closeAll(listeners ...net.Listener) {
	for _, listener := range listeners {
		if listener != nil {
			listener.Close() // It may be closed already.
		}
	}
}

func addressOf(listener net.Listener) netip.AddrPort { return door.AddressOf(listener.Addr()) }
