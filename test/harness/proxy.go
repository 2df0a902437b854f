package harness

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// ProxyConfig says where a Proxy listens and how it forwards.
type ProxyConfig struct {
	Port   int    // On 127.0.0.1; 0 picks a free one.
	Target string // May be left for SetTarget, when the target must first learn the proxy's address.
	Source net.IP // The loopback address that the target sees clients come from; nil is the system's choice.

	// Tap, if set, is called for each connection with all that the client
	// sends. It must keep reading, as the traffic waits for it.
	Tap func(fromClient io.Reader)
	// Identify, if set, reads the start of what a client sends, and names its source for Cut.
	Identify func(fromClient io.Reader) string
	// Alter, if set, may change what a client sends, as it passes.
	Alter func(fromClient []byte)
	// Drop, if set, sees what the target sends. If it returns true, those bytes are lost and the connection ends.
	Drop func(fromTarget []byte) bool
}

// Proxy forwards loopback TCP connections, as a port mapping does.
type Proxy struct {
	config   ProxyConfig
	listener net.Listener
	targets  atomic.Pointer[[]string]
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu sync.Mutex
	// cuts has a channel for each source that is cut off, which is closed when it heals.
	cuts map[string]chan struct{}
}

// StartProxy starts a proxy that runs until Close.
func StartProxy(ctx context.Context, config ProxyConfig) (*Proxy, error) {
	listener, err := listenLoopback(ctx, config.Port)
	if err != nil {
		return nil, fmt.Errorf("start a proxy: %w", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &Proxy{config: config, listener: listener, cancel: cancel, cuts: map[string]chan struct{}{}}
	p.SetTarget(config.Target)
	p.running.Go(func() { p.accept(ctx) })
	return p, nil
}

// Addr returns the host:port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// SetTarget sets the host:port that new connections are forwarded to. Given several,
// it takes the first that accepts, as a balancer does.
func (p *Proxy) SetTarget(addrs ...string) { p.targets.Store(&addrs) }

// Cut stalls the connections that come from a source, old and new, as a network
// that drops packets does. Nothing is closed, and nothing is lost.
func (p *Proxy) Cut(source string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cuts[source] == nil {
		p.cuts[source] = make(chan struct{})
	}
}

// Heal undoes every Cut.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, healed := range p.cuts {
		close(healed)
	}
	clear(p.cuts)
}

func (p *Proxy) awaitPassage(ctx context.Context, source string) {
	p.mu.Lock()
	healed := p.cuts[source]
	p.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
}

// Close cuts every connection and waits for the proxy to stop.
func (p *Proxy) Close() {
	_ = p.listener.Close() // Fails only on a second Close.
	p.cancel()
	p.running.Wait()
}

func (p *Proxy) accept(ctx context.Context) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.forward(ctx, client) })
	}
}

// forward ends both sides as soon as either ends, so it has no errors to
// report: the peers see the closed connection.
func (p *Proxy) forward(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() { _ = client.Close() }()

	target, err := p.dialTarget(ctx)
	if err != nil {
		return
	}
	defer func() { _ = target.Close() }()

	var fromClient io.Reader = client
	if p.config.Tap != nil {
		tapped, tap := io.Pipe()
		defer func() { _ = tap.Close() }()
		p.running.Go(func() { p.config.Tap(tapped) })
		fromClient = io.TeeReader(client, tap)
	}
	var source string
	if p.config.Identify != nil {
		defer context.AfterFunc(ctx, func() { _ = client.Close() })()
		var start bytes.Buffer
		source = p.config.Identify(io.TeeReader(fromClient, &start))
		fromClient = io.MultiReader(&start, fromClient)
	}
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, readerFunc(func(b []byte) (int, error) {
			defer p.awaitPassage(ctx, source)
			return from.Read(b)
		}))
		cancel()
	}
	altered := readerFunc(func(b []byte) (int, error) {
		n, err := fromClient.Read(b)
		if p.config.Alter != nil {
			p.config.Alter(b[:n])
		}
		return n, err
	})
	p.running.Go(func() { pump(target, altered) })
	fromTarget := readerFunc(func(b []byte) (int, error) {
		n, err := target.Read(b)
		if p.config.Drop != nil && p.config.Drop(b[:n]) {
			return 0, io.EOF
		}
		return n, err
	})
	p.running.Go(func() { pump(client, fromTarget) })
	<-ctx.Done()
}

func (p *Proxy) dialTarget(ctx context.Context) (target net.Conn, err error) {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: p.config.Source}}
	for _, addr := range *p.targets.Load() {
		if target, err = dialer.DialContext(ctx, "tcp", addr); err == nil {
			break
		}
	}
	return target, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }
