package server

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

const (
	// vipDistance is how far below the broker's port Java clients expect the VIP port.
	vipDistance = 2
	portTries   = 50

	maxConnections = 50_000
	// keptDescriptors are for the log, the state and HTTP, whatever clients do.
	keptDescriptors = 256
)

// Addresses are where a server listens.
type Addresses struct{ NameServer, Broker, HTTP, Peer netip.AddrPort }

type listeners struct {
	nameServer, broker, vip, http, peer net.Listener
	at                                  Addresses
}

func listen(c *Config, what, flag string, port uint16) (net.Listener, error) {
	address := netip.AddrPortFrom(c.IP, port)
	listener, err := c.Listen("tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the %s port %s is in use; stop what listens there, or change %s", what, address, flag)
	}
	return listener, err
}

// open also settles the ports that were left to the system.
func (l *listeners) open(c *Config) (err error) {
	if c.PeerPort == 0 && c.BrokerPort != 0 {
		c.PeerPort = c.BrokerPort + 1
	}
	if err := l.openClients(c); err != nil {
		return err
	}
	if l.http, err = listen(c, "HTTP", "--http-port", c.HTTPPort); err != nil {
		return err
	}
	if l.peer, err = listen(c, "peer", "--peer-port", c.PeerPort); err != nil {
		return err
	}
	at := func(listener net.Listener) netip.AddrPort {
		return netip.AddrPortFrom(c.IP, addressOf(listener).Port())
	}
	l.at = Addresses{at(l.nameServer), at(l.broker), at(l.http), at(l.peer)}
	c.NameServerPort, c.BrokerPort = l.at.NameServer.Port(), l.at.Broker.Port()
	return nil
}

func (l *listeners) openClients(c *Config) (err error) {
	if l.nameServer, err = listen(c, "name server", "--nameserver-port", c.NameServerPort); err != nil {
		return err
	}
	for try := 1; ; try++ {
		if l.broker, err = listen(c, "broker", "--broker-port", c.BrokerPort); err != nil {
			return err
		}
		l.vip, err = listen(c, "VIP", "--broker-port, which is 2 above it", addressOf(l.broker).Port()-vipDistance)
		if err == nil || c.BrokerPort != 0 || try == portTries {
			return err
		}
		l.broker.Close()
	}
}

func (l *listeners) closeClients() { closeAll(l.nameServer, l.broker, l.vip) }

func (l *listeners) close() { closeAll(l.nameServer, l.broker, l.vip, l.http, l.peer) }

func closeAll(listeners ...net.Listener) {
	for _, listener := range listeners {
		if listener != nil {
			listener.Close() // It may be closed already.
		}
	}
}

func addressOf(listener net.Listener) netip.AddrPort {
	tcp, _ := listener.Addr().(*net.TCPAddr)
	return tcp.AddrPort()
}

func connectionLimit() int {
	descriptors := descriptorLimit()
	return int(min(descriptors-min(keptDescriptors, descriptors/2), maxConnections))
}
