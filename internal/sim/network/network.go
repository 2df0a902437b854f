// Package network connects listeners and diallers in memory. A goroutine that
// waits on it lets the clock of a synctest bubble move, which a socket does not.
package network

import (
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	firstFreePort = 40000
	// Ports are handed out with gaps, as a broker also binds one just below its own.
	portStep = 4
	ports    = 6000
	backlog  = 128
)

// Network is one machine's loopback interface. Its zero value is ready to use.
type Network struct {
	// Latency, if set, says how long each write takes.
	Latency func() time.Duration

	mu        sync.Mutex
	listeners map[netip.AddrPort]*listener
	portsUsed uint16
	pipes     []*pipe
	cuts      map[link]int
}

func (n *Network) freeAddress(ip netip.Addr) netip.AddrPort {
	n.portsUsed++
	return netip.AddrPortFrom(ip, firstFreePort+n.portsUsed%ports*portStep)
}

// Listen is like net.Listen for an IP address and a port, which may be 0.
func (n *Network) Listen(_, address string) (net.Listener, error) { return n.listen(nil, address) }

func (n *Network) listen(host *Host, address string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := host.check("listen"); err != nil {
		return nil, err
	}
	if at.Port() == 0 {
		at = n.freeAddress(at.Addr())
	}
	if n.listeners[at] != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(at), Err: syscall.EADDRINUSE}
	}
	if n.listeners == nil {
		n.listeners = map[netip.AddrPort]*listener{}
	}
	l := &listener{network: n, address: at, waiting: make(chan net.Conn, backlog)}
	if n.listeners[at] = l; host != nil {
		host.listeners = append(host.listeners, l)
	}
	return l, nil
}

// Dial connects to a listener of this network.
func (n *Network) Dial(to netip.AddrPort) (net.Conn, error) { return n.dial(nil, to.Addr(), to) }

func (n *Network) dial(host *Host, source netip.Addr, to netip.AddrPort) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := host.check("dial"); err != nil {
		return nil, err
	}
	l := n.listeners[to]
	if l == nil || len(l.waiting) == backlog {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: syscall.ECONNREFUSED}
	}
	from, up, down := n.freeAddress(source), n.newPipe(source, to.Addr()), n.newPipe(to.Addr(), source)
	l.waiting <- &conn{local: to, remote: from, in: up, out: down}
	return &conn{local: from, remote: to, in: down, out: up}, nil
}

type listener struct {
	network *Network
	address netip.AddrPort
	waiting chan net.Conn
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l *listener) Accept() (net.Conn, error) {
	if c, open := <-l.waiting; open {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.address] != l {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.address)
	close(l.waiting)
	for c := range l.waiting {
		c.Close()
	}
	return nil
}
