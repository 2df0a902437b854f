package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/env"
)

const spliceBuffer = 16 << 10

// Introduce opens a stream to a member's service, on which it takes the guest for its own client.
func Introduce(ctx context.Context, group cluster.Group, to cluster.Member, service string, guest door.Guest) (net.Conn, error) {
	stream, err := group.Dial(ctx, to, service)
	if err != nil {
		return nil, err
	}
	if err := door.Introduce(stream, guest); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// streams carry whole connections to the leader, for a protocol whose clients
// reconnect by themselves.
type streams struct {
	net.Listener
	guests  net.Listener
	group   cluster.Group
	service string

	way     atomic.Pointer[way]
	ours    chan net.Conn
	open    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// way is where connections are served, until over.
type way struct {
	// leader is nil for here, which is also the way while none is known.
	leader *cluster.Member
	over   context.Context
	end    context.CancelFunc
}

// AtLeader returns a listener of the connections that this member should serve: those
// of its own port unless another leads, and the guests that other members bring to
// the service. Both must be guarded. A connection is closed soon after its way changes.
func AtLeader(group cluster.Group, service string, port, guests net.Listener) net.Listener {
	s := &streams{Listener: port, guests: guests, group: group, service: service, ours: make(chan net.Conn)}
	s.open, s.end = context.WithCancel(context.Background())
	view := group.View()
	s.steer(view)
	s.running.Go(func() {
		for {
			select {
			case <-s.open.Done():
				return
			case <-view.Changed:
				view = group.View()
				s.steer(view)
			}
		}
	})
	s.running.Go(func() { s.receive(port, s.carry) })
	// A guest that was sent to the wrong member goes no further, or it might go round.
	s.running.Go(func() { s.receive(guests, func(client *door.Conn, _ *way) { client.Close() }) })
	return s
}

func (s *streams) steer(view *cluster.View) {
	next, last := &way{}, s.way.Load()
	if view.Leader != nil && view.Leader.ID != view.Self.ID {
		next.leader = view.Leader
	}
	if last != nil && last.leads(next.leader) {
		return
	}
	next.over, next.end = context.WithCancel(context.Background())
	if s.way.Store(next); last != nil {
		s.running.Go(func() {
			_ = env.Sleep(s.open, lastReplies)
			last.end()
		})
	}
}

func (w *way) leads(to *cluster.Member) bool {
	return w.leader == to || w.leader != nil && to != nil && w.leader.ID == to.ID
}

func (s *streams) receive(from net.Listener, elsewhere func(*door.Conn, *way)) {
	for {
		socket, err := from.Accept()
		if err != nil {
			return
		}
		client, w := socket.(*door.Conn), s.way.Load()
		release := context.AfterFunc(w.over, func() { client.Close() })
		context.AfterFunc(client.Context(), func() { release() })
		if w.leader != nil {
			s.running.Go(func() { elsewhere(client, w) })
			continue
		}
		select {
		case s.ours <- client:
		case <-s.open.Done():
			client.Close()
		}
	}
}

func (s *streams) carry(client *door.Conn, w *way) {
	defer client.Close()
	defer context.AfterFunc(s.open, func() { client.Close() })()
	if !client.Double() {
		return
	}
	guest := door.Guest{Client: door.AddressOf(client.RemoteAddr()), Reached: door.AddressOf(client.LocalAddr()), Member: door.IsMember(client)}
	leader, err := Introduce(client.Context(), s.group, *w.leader, s.service, guest)
	if err != nil {
		return
	}
	client.PassOn()
	context.AfterFunc(client.Context(), func() { leader.Close() })
	s.running.Go(func() {
		defer client.Close()
		pour(client, leader)
	})
	pour(leader, client)
}

// pour hides its ends' own ways of copying, which take larger buffers.
func pour(to io.Writer, from io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, spliceBuffer))
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case client := <-s.ours:
		return client, nil
	case <-s.open.Done():
		return nil, net.ErrClosed
	}
}

// Close ends the connections that are being carried, and leaves those that Accept has returned.
func (s *streams) Close() error {
	s.end()
	defer s.running.Wait()
	return errors.Join(s.Listener.Close(), s.guests.Close())
}
