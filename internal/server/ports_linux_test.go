package server_test

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/server"
)

// isBound reports whether a socket has the address, which the system then gives to nobody who asks for any.
func isBound(t *testing.T, address netip.AddrPort) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(socket)
	return errors.Is(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}), syscall.EADDRINUSE)
}

func TestPortsThatTheSystemChoseAreKeptWhileTheyAreShut(t *testing.T) {
	e, err := server.StartEphemeral(t.Context(), server.EphemeralConfig())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	at := e.Server().Addresses()
	for range 2 {
		if err := e.Server().Close(); err != nil {
			t.Fatal(err)
		}
		for _, address := range []netip.AddrPort{at.NameServer, at.Broker, at.GRPC, at.Kafka, at.HTTP, at.Peer} {
			if !isBound(t, address) {
				t.Errorf("%v is free for anyone", address)
			}
		}
		if err := e.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

// heldPair returns a held port, and a listener 2 above it.
func heldPair(t *testing.T) (held uint16, above net.Listener) {
	for range 100 {
		below, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(env.HoldPort(below))
		below.Close()
		at := netip.MustParseAddrPort(below.Addr().String())
		if above, err = net.Listen("tcp", netip.AddrPortFrom(at.Addr(), at.Port()+2).String()); err == nil {
			return at.Port(), above
		}
	}
	t.Fatal("found no pair of free ports")
	return 0, nil
}

func TestAFreeBrokerPortIsNotChosenIfAnotherServerHoldsItsVIPPort(t *testing.T) {
	held, above := heldPair(t)
	c, asked := server.EphemeralConfig(), 0
	c.Listen = func(network, address string) (net.Listener, error) {
		// The name server's port comes first, and then the broker's.
		if asked++; asked == 2 {
			return above, nil
		}
		return net.Listen(network, address)
	}
	e, err := server.StartEphemeral(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if at := e.Server().Addresses().Broker; at.Port() == held+2 {
		t.Errorf("the broker at %v has taken port %d", at, held)
	}
}
