package env

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// HoldPort keeps the system from handing out a listener's port after it is closed, to an
// outgoing connection or to whoever asks for any. Meanwhile connections are refused, and a
// listener that names the port gets it. It returns nil if it cannot.
func HoldPort(listener net.Listener) (release func()) {
	tcp, isReal := listener.(*net.TCPListener)
	if !isReal {
		return nil
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { release = bindBeside(int(fd)) })
	}
	return release
}

// IsPortHeld reports whether any socket has a port at a listener's IP address, as one of HoldPort's may.
func IsPortHeld(beside net.Listener, port uint16) bool {
	tcp, isReal := beside.(*net.TCPListener)
	if !isReal {
		return false
	}
	unshared := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 0) })
	}}
	ip := netip.MustParseAddrPort(tcp.Addr().String()).Addr()
	probe, err := unshared.Listen(context.Background(), "tcp", netip.AddrPortFrom(ip, port).String())
	if err == nil {
		probe.Close()
	}
	return errors.Is(err, unix.EADDRINUSE)
}

// bindBeside binds a socket that never listens to the address of one that does.
func bindBeside(listening int) (release func()) {
	address, err := unix.Getsockname(listening)
	if err != nil {
		return nil
	}
	family := unix.AF_INET
	if _, is6 := address.(*unix.SockaddrInet6); is6 {
		family = unix.AF_INET6
	}
	holder, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	// Should an option not be set, the bind fails.
	share := func(on int) {
		_ = unix.SetsockoptInt(listening, unix.SOL_SOCKET, unix.SO_REUSEPORT, on)
		_ = unix.SetsockoptInt(holder, unix.SOL_SOCKET, unix.SO_REUSEPORT, on)
	}
	share(1)
	err = errors.Join(unix.SetsockoptInt(holder, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(holder, address))
	share(0)
	if release = func() { _ = unix.Close(holder) }; err != nil {
		release()
		return nil
	}
	return release
}
