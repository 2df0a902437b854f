package cluster

import (
	"context"
	"net"
	"sync"
)

// service is a listener for the streams that members open to one name.
type service struct {
	node    *Node
	name    string
	streams chan net.Conn
	closed  chan struct{}
	close   sync.Once
}

// Listen implements Group.
func (n *Node) Listen(name string) net.Listener {
	s := &service{node: n, name: name, streams: make(chan net.Conn), closed: make(chan struct{})}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services[name] = s
	return s
}

func (s *service) offer(ctx context.Context, conn net.Conn) {
	select {
	case s.streams <- conn:
		return
	case <-s.closed:
	case <-ctx.Done():
	}
	conn.Close()
}

func (s *service) Accept() (net.Conn, error) {
	select {
	case conn := <-s.streams:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *service) Addr() net.Addr { return s.node.listener.Addr() }

func (s *service) Close() error {
	s.close.Do(func() {
		s.node.mu.Lock()
		defer s.node.mu.Unlock()
		delete(s.node.services, s.name)
		close(s.closed)
	})
	return nil
}
