// Package relay lets any member of a broker group serve any client.
//
// On the leader a connection's requests go straight to the broker. Elsewhere they
// travel over a link, one for each client connection, to a guest session on the
// leader, and the replies and the broker's own calls travel back. The client's
// connection outlives its links.
//
// A request that has not reached a leader waits for one, and is refused if none
// comes. One that may have reached a leader is in doubt. It is repeated if that is
// harmless. Otherwise the connection hangs up, as any code would claim that it failed.
package relay

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/advertise"
	"github.com/apogeemq/apogee/internal/cluster"
	"github.com/apogeemq/apogee/internal/transport"
)

// Service is the name under which members accept each other's links.
const Service = "relay"

// Relay opens the sessions of one member.
type Relay struct {
	group      cluster.Group
	open       func(*transport.Conn) transport.Session
	book       *advertise.Book
	log        *slog.Logger
	complaints rate.Sometimes

	course atomic.Pointer[course]
	// links has budgets of its own, and outlasts the clients' server at a stop.
	links *transport.Server
	// The bytes of all unanswered pulls, of other requests, and of remembered heartbeats.
	held, carried, remembered atomic.Int64

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a relay in front of the broker's sessions. It must be closed.
func New(group cluster.Group, open func(*transport.Conn) transport.Session, book *advertise.Book, log *slog.Logger) *Relay {
	r := &Relay{
		group: group, open: open, book: book, log: log,
		complaints: rate.Sometimes{First: 3, Interval: 10 * time.Second},
		links:      transport.NewServer(func(string) {}, log),
	}
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	r.steer(group.View())
	r.running.Go(func() {
		for view := range cluster.Views(ctx, group) {
			r.steer(view)
		}
	})
	return r
}

// Close must follow the end of all sessions.
func (r *Relay) Close() {
	r.stop()
	r.running.Wait()
	r.links.Stop()
}

func (r *Relay) complain(message string, args ...any) {
	r.complaints.Do(func() { r.log.Warn(message, args...) })
}

// place is where requests are served.
type place uint8

const (
	nowhere place = iota
	here
	// standIn is here too, but only for what a slave can do without its master.
	standIn
	there
)

// reign is one leader's time in office.
type reign struct{ epoch, term uint64 }

func (r reign) after(other reign) bool {
	return r.epoch > other.epoch || r.epoch == other.epoch && r.term > other.term
}

// heading is all of a view that matters to a request.
type heading struct {
	place   place
	reign   reign
	leader  uint64
	address string
}

// course is a heading for as long as it holds.
type course struct {
	heading
	to    cluster.Member
	since time.Time
	// over is done once there is a newer course.
	over context.Context
	end  context.CancelFunc
}

func (r *Relay) steer(view *cluster.View) {
	next := &course{since: time.Now()}
	switch now := (reign{view.Epoch, view.Term}); {
	case view.Role == cluster.Leading:
		next.heading = heading{place: here, reign: now}
	case view.Role == cluster.StandingIn:
		next.place = standIn
	case view.OtherLeader() != nil:
		next.heading, next.to = heading{there, now, view.Leader.ID, view.Leader.Address}, *view.Leader
	}
	last := r.course.Load()
	if last != nil && last.heading == next.heading {
		return
	}
	next.over, next.end = context.WithCancel(context.Background())
	if r.course.Store(next); last != nil {
		last.end()
	}
}

// dismiss ends one of the broker's sessions while its connection lives on.
func dismiss(s transport.Session) {
	if holder, ok := s.(interface{ Release() }); ok {
		holder.Release()
	}
	s.Close()
}
