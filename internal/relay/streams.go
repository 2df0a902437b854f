package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/nap"
)

const (
	spliceBuffer = 16 << 10
	// electionPatience is within the 3 s that clients give a call.
	electionPatience = 2 * time.Second
)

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

// way is where connections are served.
type way struct {
	// leader is nil for here.
	leader *cluster.Member
	// vacant says that nobody leads or stands in, so that new connections had better wait.
	vacant bool
	// replaced is closed when there is a newer way, and over ends the connections soon after.
	replaced chan struct{}
	over     context.Context
	end      context.CancelFunc
}

// AtLeader returns a listener of the connections that this member should serve: those
// of its own port unless another leads, and the guests that other members bring to
// the service. Both must be guarded. A connection is closed soon after its way changes.
func AtLeader(group cluster.Group, service string, port, guests net.Listener) net.Listener {
	s := &streams{Listener: port, guests: guests, group: group, service: service, ours: make(chan net.Conn)}
	s.open, s.end = context.WithCancel(context.Background())
	s.steer(group.View())
	s.running.Go(func() {
		for view := range cluster.Views(s.open, group) {
			s.steer(view)
		}
	})
	s.running.Go(func() { s.receive(port, true) })
	// A guest that was sent to the wrong member goes no further, or it might go round.
	s.running.Go(func() { s.receive(guests, false) })
	return s
}

func (s *streams) steer(view *cluster.View) {
	next, last := &way{leader: view.OtherLeader(), vacant: view.Leader == nil && view.Role != cluster.StandingIn}, s.way.Load()
	sameEnd := last != nil && last.leads(next.leader)
	if sameEnd && last.vacant == next.vacant {
		return
	}
	if next.replaced = make(chan struct{}); sameEnd {
		next.over, next.end = last.over, last.end
	} else {
		next.over, next.end = context.WithCancel(context.Background())
	}
	if s.way.Store(next); last == nil {
		return
	}
	if close(last.replaced); !sameEnd {
		s.running.Go(func() {
			_ = nap.For(s.open, lastReplies)
			last.end()
		})
	}
}

func (w *way) leads(to *cluster.Member) bool {
	return w.leader == to || w.leader != nil && to != nil && w.leader.ID == to.ID
}

func (s *streams) receive(from net.Listener, mayCarry bool) {
	for {
		socket, err := from.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() {
			if client := socket.(*door.Conn); !s.place(client, mayCarry) {
				client.Close()
			}
		})
	}
}

// place reports whether Accept has taken a connection. It waits out an election,
// since stock producers use up their attempts without a pause.
func (s *streams) place(client *door.Conn, mayCarry bool) bool {
	impatience := time.After(electionPatience)
	for {
		w := s.way.Load()
		switch {
		case w.leader == nil && !w.vacant:
			return s.keep(client, w)
		case w.leader != nil && mayCarry && s.carry(client, w):
			return false
		}
		select {
		case <-w.replaced:
		case <-impatience:
			// Without a leader the front end can at least say so.
			return w.vacant && s.keep(client, w)
		case <-s.open.Done():
			return false
		}
	}
}

func (w *way) bind(client *door.Conn) {
	release := context.AfterFunc(w.over, func() { client.Close() })
	context.AfterFunc(client.Context(), func() { release() })
}

func (s *streams) keep(client *door.Conn, w *way) bool {
	select {
	case s.ours <- client:
		w.bind(client)
		return true
	case <-s.open.Done():
		return false
	}
}

// carry returns when the connection has ended, or false at once if the leader is out of reach.
func (s *streams) carry(client *door.Conn, w *way) bool {
	defer context.AfterFunc(s.open, func() { client.Close() })()
	if !client.Double() {
		return true
	}
	guest := door.Guest{Client: door.AddressOf(client.RemoteAddr()), Reached: door.AddressOf(client.LocalAddr()), Member: door.IsMember(client)}
	leader, err := Introduce(client.Context(), s.group, *w.leader, s.service, guest)
	if err != nil {
		return false
	}
	w.bind(client)
	client.PassOn()
	context.AfterFunc(client.Context(), func() { leader.Close() })
	s.running.Go(func() {
		defer client.Close()
		pour(client, leader)
	})
	pour(leader, client)
	return true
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
