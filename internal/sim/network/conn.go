package network

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// BufferSize is how much can be written to a connection whose peer does not read.
const BufferSize = 64 << 10

// A pipe is one direction of a connection.
type pipe struct {
	link    link
	latency func() time.Duration

	mu             sync.Mutex
	cut            bool
	changed        sync.Cond
	buffer         bytes.Buffer
	reader, writer end
}

type end struct {
	closed   bool
	deadline time.Time
}

// newPipe needs n.mu.
func (n *Network) newPipe(from, to netip.Addr) *pipe {
	p := &pipe{link: link{from, to}, latency: n.Latency, cut: n.cuts[link{from, to}] > 0}
	p.changed.L = &p.mu
	if len(n.pipes) == cap(n.pipes) {
		n.pipes = slices.DeleteFunc(n.pipes, (*pipe).isAbandoned)
	}
	n.pipes = append(n.pipes, p)
	return p
}

func (p *pipe) isAbandoned() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reader.closed && p.writer.closed
}

func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// await blocks, with the lock held, until ready or until e is closed or out of time.
func (p *pipe) await(e *end, ready func() bool) error {
	for {
		switch {
		case e.closed:
			return net.ErrClosed
		case !e.deadline.IsZero() && !time.Now().Before(e.deadline):
			return os.ErrDeadlineExceeded
		case ready():
			p.changed.Broadcast() // The caller is about to move bytes.
			return nil
		case e.deadline.IsZero():
			p.changed.Wait()
		default:
			timer := time.AfterFunc(time.Until(e.deadline), func() { p.update(func() {}) })
			p.changed.Wait()
			timer.Stop()
		}
	}
}

type conn struct {
	local, remote netip.AddrPort
	in, out       *pipe
}

func (c *conn) Read(b []byte) (int, error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.await(&p.reader, func() bool { return !p.cut && (p.buffer.Len() > 0 || p.writer.closed) }); err != nil {
		return 0, err
	}
	if p.buffer.Len() == 0 {
		return 0, io.EOF
	}
	return p.buffer.Read(b)
}

func (c *conn) Write(b []byte) (written int, err error) {
	p := c.out
	if p.latency != nil {
		time.Sleep(p.latency())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for written < len(b) {
		if err := p.await(&p.writer, func() bool { return p.buffer.Len() < BufferSize || p.reader.closed }); err != nil {
			return written, err
		}
		if p.reader.closed {
			return written, syscall.EPIPE
		}
		n, _ := p.buffer.Write(b[written:min(len(b), written+BufferSize-p.buffer.Len())])
		written += n
	}
	return written, nil
}

func (c *conn) Close() error {
	c.in.update(func() { c.in.reader.closed = true })
	c.out.update(func() { c.out.writer.closed = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.reader.deadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writer.deadline = t })
	return nil
}
