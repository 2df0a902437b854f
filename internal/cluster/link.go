package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/apogeemq/apogee/internal/frame"
)

const (
	protocolVersion = 1
	maxHelloSize    = 256 << 10
	// helloPatience covers a dial and its handshake.
	helloPatience = 1500 * time.Millisecond
	// maxHandshakes bounds what strangers can hold open.
	maxHandshakes = 256
	acceptRetry   = 50 * time.Millisecond
)

// The services that a node answers by itself. Any other is for members, through Listen.
const (
	serviceGreet   = "greet"
	serviceFound   = "found"
	serviceJoin    = "join"
	serviceCopy    = "copy"
	serviceRaft    = "raft"
	serviceSegment = "segment"
)

// opening is the first frame of a connection, and answer the first one back. What
// follows belongs to the service.
type opening struct {
	Version int    `json:"version"`
	Service string `json:"service"`
	// To is 0 for whoever is at the address.
	To   uint64 `json:"to,string"`
	From hello  `json:"from"`
}

type answer struct {
	From    hello  `json:"from"`
	Refusal string `json:"refusal,omitempty"`
}

// Dial implements Group.
func (n *Node) Dial(ctx context.Context, to Member, service string) (net.Conn, error) {
	conn, _, err := n.dial(ctx, to, service)
	return conn, err
}

// dial also returns who answered, even if that one refused.
func (n *Node) dial(ctx context.Context, to Member, service string) (net.Conn, *hello, error) {
	ctx, cancel := context.WithTimeout(ctx, helloPatience)
	defer cancel()
	conn, err := n.config.Dial(ctx, "tcp", to.Address)
	if err != nil {
		return nil, nil, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	var a answer
	if err = frame.WriteJSON(conn, opening{protocolVersion, service, to.ID, n.hello()}); err == nil {
		err = frame.ReadJSON(conn, maxHelloSize, &a)
	}
	if !keep() {
		return nil, nil, fmt.Errorf("%s does not answer: %w", to.Address, ctx.Err())
	}
	if err != nil {
		conn.Close()
		return nil, nil, fmt.Errorf("%s does not answer as a broker's peer port: %w", to.Address, err)
	}
	if a.From.Name == "" && a.Refusal != "" {
		conn.Close()
		return nil, nil, fmt.Errorf("%s: %s", to.Address, a.Refusal)
	}
	if err = n.meet(&a.From); err == nil && a.Refusal != "" {
		err = errors.New(a.Refusal)
	}
	if err != nil {
		conn.Close()
		return nil, &a.From, fmt.Errorf("%s: %w", to.Address, err)
	}
	return conn, &a.From, nil
}

// Refuse answers someone who may not use the peer port, and tells nothing of the group.
func Refuse(conn net.Conn, reason error) {
	_ = frame.WriteJSON(conn, answer{Refusal: reason.Error()}) // Nothing depends on its arrival.
}

func (n *Node) accept() {
	handshakes := make(chan struct{}, maxHandshakes)
	for n.ctx.Err() == nil {
		conn, err := n.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		handshakes <- struct{}{}
		n.running.Go(func() {
			serve := n.shakeHands(conn)
			if <-handshakes; serve == nil {
				conn.Close()
				return
			}
			serve()
		})
	}
}

// shakeHands returns what serves the connection and closes it, or nil.
func (n *Node) shakeHands(conn net.Conn) (serve func()) {
	defer context.AfterFunc(n.ctx, func() { conn.Close() })()
	var o opening
	if conn.SetDeadline(time.Now().Add(helloPatience)) != nil || frame.ReadJSON(conn, maxHelloSize, &o) != nil {
		return nil
	}
	serve, err := n.admit(conn, &o)
	a := answer{From: n.hello()}
	if err != nil {
		a.Refusal = err.Error()
	}
	if frame.WriteJSON(conn, a) != nil || conn.SetDeadline(time.Time{}) != nil {
		return nil
	}
	return serve
}

func (n *Node) admit(conn net.Conn, o *opening) (serve func(), err error) {
	if o.Version != protocolVersion {
		return nil, fmt.Errorf("one speaks peer protocol %d and the other %d; upgrade by one release at a time", protocolVersion, o.Version)
	}
	if err := n.meet(&o.From); err != nil {
		return nil, err
	}
	switch self := n.View().Self.ID; {
	case self == 0:
		return nil, errors.New("it is starting")
	case o.To != 0 && o.To != self:
		return nil, fmt.Errorf("member %d is there, and not member %d", self, o.To)
	}
	call := func(handle func(context.Context, net.Conn, *hello)) func() {
		return func() {
			defer conn.Close()
			defer context.AfterFunc(n.ctx, func() { conn.Close() })()
			handle(n.ctx, conn, &o.From)
		}
	}
	switch o.Service {
	case serviceGreet:
		return nil, nil
	case serviceFound:
		return call(n.serveFound), nil
	case serviceJoin:
		return call(n.serveJoin), nil
	case serviceCopy:
		return call(n.inTenure((*Tenure).serveCopy)), nil
	}
	if o.From.Roster == nil || !n.HasData() {
		return nil, errors.New("one of the two has yet to get its data")
	}
	switch o.Service {
	case serviceRaft:
		return call(n.inTenure((*Tenure).serveRaft)), nil
	case serviceSegment:
		return call(n.inTenure((*Tenure).serveSegment)), nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	s := n.services[o.Service]
	if s == nil {
		return nil, fmt.Errorf("it does not serve %.40q now", o.Service)
	}
	return func() { s.offer(n.ctx, conn) }, nil
}

// patientConn gives up on a stream that stands still, however long it is.
type patientConn struct{ net.Conn }

const stallPatience = 30 * time.Second

func (c patientConn) Read(b []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(stallPatience))
	return c.Conn.Read(b)
}

func (c patientConn) Write(b []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(stallPatience))
	return c.Conn.Write(b)
}
