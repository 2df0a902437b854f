package server_test

import (
	"errors"
	"net/netip"
	"syscall"
	"testing"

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
