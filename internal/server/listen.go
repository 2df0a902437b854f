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
type Addresses struct{ NameServer, Broker, HTTP netip.AddrPort }

type listeners struct{ nameServer, broker, vip, http net.Listener }

func (l *listeners) open(c *Config) (err error) {
	listen := func(what, flag string, port uint16) (net.Listener, error) {
		address := netip.AddrPortFrom(c.IP, port)
		listener, err := c.Listen("tcp", address.String())
		if errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("the %s port %s is in use; stop what listens there, or change %s", what, address, flag)
		}
		return listener, err
	}
	if l.nameServer, err = listen("name server", "--nameserver-port", c.NameServerPort); err != nil {
		return err
	}
	for try := 1; l.vip == nil; try++ {
		if l.broker, err = listen("broker", "--broker-port", c.BrokerPort); err != nil {
			return err
		}
		if l.vip, err = listen("VIP", "--broker-port, which is 2 above it", addressOf(l.broker).Port()-vipDistance); err != nil {
			if c.BrokerPort != 0 || try == portTries {
				return err
			}
			l.broker.Close()
		}
	}
	l.http, err = listen("HTTP", "--http-port", c.HTTPPort)
	return err
}

func (l *listeners) close() error {
	for _, listener := range []net.Listener{l.nameServer, l.broker, l.vip, l.http} {
		if listener != nil {
			listener.Close() // It may be closed already.
		}
	}
	return nil
}

func (l *listeners) addresses(ip netip.Addr) Addresses {
	at := func(listener net.Listener) netip.AddrPort { return netip.AddrPortFrom(ip, addressOf(listener).Port()) }
	return Addresses{at(l.nameServer), at(l.broker), at(l.http)}
}

func addressOf(listener net.Listener) netip.AddrPort {
	tcp, _ := listener.Addr().(*net.TCPAddr)
	return tcp.AddrPort()
}

func connectionLimit() int {
	descriptors := descriptorLimit()
	return int(min(descriptors-min(keptDescriptors, descriptors/2), maxConnections))
}
