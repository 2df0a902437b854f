package network

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// synRetry is how often a dial tries a link that is cut.
const synRetry = 250 * time.Millisecond

// A link is the way from one address to another.
type link struct{ from, to netip.Addr }

// Cut holds back all that one address sends to another, as TCP does when packets are lost, until heal.
func (n *Network) Cut(from, to netip.Addr) (heal func()) {
	l := link{from, to}
	n.addCuts(l, 1)
	return func() { n.addCuts(l, -1) }
}

func (n *Network) addCuts(l link, count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cuts == nil {
		n.cuts = map[link]int{}
	}
	n.cuts[l] += count
	n.pipes = slices.DeleteFunc(n.pipes, (*pipe).isAbandoned)
	for _, p := range n.pipes {
		if p.link == l {
			p.update(func() { p.cut = n.cuts[l] > 0 })
		}
	}
}

func (n *Network) isCut(a, b netip.Addr) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cuts[link{a, b}]+n.cuts[link{b, a}] > 0
}

// Host is one process on an address of its own.
type Host struct {
	network *Network
	ip      netip.Addr

	// Under network.mu.
	dead      bool
	listeners []io.Closer
}

// Host returns a new process on an address, which no other may be using.
func (n *Network) Host(ip netip.Addr) *Host { return &Host{network: n, ip: ip} }

// Listen is like net.Listen.
func (h *Host) Listen(_, address string) (net.Listener, error) {
	return h.network.listen(h, address)
}

// Dial is like net.Dialer.DialContext.
func (h *Host) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for h.network.isCut(h.ip, to.Addr()) {
		if nap.For(ctx, synRetry) != nil {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
		}
	}
	return h.network.dial(h, h.ip, to)
}

// Die closes all that the process has open, and lets it open nothing more.
func (h *Host) Die() {
	n := h.network
	n.mu.Lock()
	h.dead = true
	listeners := h.listeners
	for _, p := range n.pipes {
		p.update(func() {
			p.writer.closed = p.writer.closed || p.link.from == h.ip
			p.reader.closed = p.reader.closed || p.link.to == h.ip
		})
	}
	n.mu.Unlock()
	for _, l := range listeners {
		l.Close()
	}
}

func (h *Host) check(op string) error {
	if h != nil && h.dead {
		return &net.OpError{Op: op, Net: "tcp", Err: syscall.ENETDOWN}
	}
	return nil
}
