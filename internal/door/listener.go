package door

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	acceptRetry = 50 * time.Millisecond
	// The greeting is a PROXY header and a TLS handshake.
	greetingTime  = 10 * time.Second
	greetingBytes = 32 << 10
	// Up to maxRefusing connections at a time are told why they are not let in.
	maxRefusing  = 16
	refusalTime  = time.Second
	refusalBytes = 64 << 10
)

// ErrStarting is a refusal that is not worth a line in the log.
var ErrStarting = errors.New("it is starting")

// Kind is what a port is for.
type Kind uint8

// The kinds.
const (
	// ForClients limits a connection until Identify is called.
	ForClients Kind = iota
	// ForWeb leaves time limits and CheckMode to the server, which answers health checks regardless.
	ForWeb
	// ForMembers believes no balancer, and counts a connection only until it is let in.
	ForMembers
)

// Way is how connections come to a port.
type Way uint8

// The ways.
const (
	// Direct is from anyone.
	Direct Way = iota
	// Relayed is from another member, which has done the greeting.
	Relayed
	// Introduced is Relayed, on a stream that begins with Introduce.
	Introduced
)

// Port describes a listener.
type Port struct {
	Kind Kind
	Way  Way
	Room *Room
	// Protocol is its name in TLS, if clients ask for one.
	Protocol string
	// Silence is how long a connection may wait with its first byte.
	Silence time.Duration
	// Admit, if set, says why a connection may not come in.
	Admit func(*Conn) error
	// Refuse tells a client in its own protocol why it is not let in.
	Refuse func(conn net.Conn, reason error)
}

type listener struct {
	net.Listener
	keeper *Keeper
	port   Port
	tls    *tls.Config

	begin    sync.Once
	greeted  chan *Conn
	refusing chan struct{}
	open     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
}

// Guard returns a listener whose connections are of type *Conn. Until its first
// Accept, clients wait in the kernel's queue.
func (k *Keeper) Guard(inner net.Listener, port Port) net.Listener {
	l := &listener{Listener: inner, keeper: k, port: port, greeted: make(chan *Conn), refusing: make(chan struct{}, maxRefusing)}
	l.tls = k.serverConfig(&l.port)
	l.open, l.end = context.WithCancel(context.Background())
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	l.begin.Do(func() { l.running.Go(l.acceptAll) })
	select {
	case c := <-l.greeted:
		return c, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

// Close also closes the connections that have not been handed out.
func (l *listener) Close() error {
	l.begin.Do(func() {})
	l.end()
	defer l.running.Wait()
	return l.Listener.Close()
}

func (l *listener) acceptAll() {
	defer l.end()
	for l.open.Err() == nil {
		socket, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.keeper.complain(l.Addr(), err)
			time.Sleep(acceptRetry)
			continue
		}
		c := newConn(l.keeper, l.port.Room, socket)
		if c.takeSeat(1) {
			l.running.Go(func() { l.receive(c) })
		} else {
			l.turnAway(c)
		}
	}
}

func (l *listener) receive(c *Conn) {
	keep := context.AfterFunc(l.open, func() { c.Close() })
	err := l.greet(c, l.port.Silence, greetingTime)
	if err == nil {
		if err = l.admit(c); err != nil {
			l.refuse(c, err)
		}
	}
	if keep() && err == nil {
		select {
		case l.greeted <- c:
			return
		case <-l.open.Done():
		}
	}
	c.Close()
}

func (l *listener) turnAway(c *Conn) {
	select {
	case l.refusing <- struct{}{}:
	default:
		c.Close()
		return
	}
	l.running.Go(func() {
		defer func() { <-l.refusing }()
		defer c.Close()
		defer context.AfterFunc(l.open, func() { c.Close() })()
		if l.greet(c, refusalTime, refusalTime) == nil {
			l.refuse(c, c.room.errFull())
		}
	})
}

func (l *listener) refuse(c *Conn, reason error) {
	if !errors.Is(reason, ErrStarting) {
		l.keeper.complain(c.remote, reason)
	}
	c.socket.allowance.Store(refusalBytes)
	if c.SetDeadline(time.Now().Add(refusalTime)) != nil {
		return
	}
	l.port.Refuse(c, reason)
	// Closing with bytes unread would reset the connection, and could take the answer with it.
	if c.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c)
	}
}

func (l *listener) admit(c *Conn) error {
	kind := l.port.Kind
	if kind != ForWeb && l.port.Way == Direct {
		if err := l.keeper.CheckMode(c); err != nil {
			l.keeper.config.Refused("tls")
			return err
		}
	}
	if l.port.Admit != nil {
		if err := l.port.Admit(c); err != nil {
			return err
		}
	}
	c.socket.allowance.Store(unmetered)
	switch {
	case kind == ForMembers:
		c.room.leave(c)
	case kind == ForWeb:
		c.Conn = steadyWriter{c.Conn}
	case IsMember(c), !c.IsStranger(), !l.keeper.config.Closed():
		return c.Identify("")
	default:
		c.socket.allowance.Store(strangerBytes)
		c.startClock()
	}
	return nil
}
