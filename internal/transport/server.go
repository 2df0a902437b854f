// Package transport serves clients' connections: it reads frames, writes replies,
// and sees to it that one connection can harm no other. It knows no request.
//
// Each connection has a goroutine that reads and handles requests in order, and
// one that writes what becomes ready meanwhile. A request that must wait, for a
// sync or for a message, holds neither.
package transport

import (
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/apogeemq/apogee/internal/wire"
)

const (
	acceptRetry = 50 * time.Millisecond
	// stopGrace is how long a stopping server waits for clients to take their replies.
	stopGrace = 5 * time.Second
)

// Session handles the requests of one connection, on its reading goroutine.
type Session interface {
	// Handle takes a request, or the reply to one of the server's own. It may not
	// keep the frame or its bytes.
	Handle(frame *wire.Frame)
	ending
}

type ending interface {
	// Stop says that the server is stopping. Requests come for a moment longer, so
	// that none is left without an answer.
	Stop()
	// Close follows the last request. Replies that are under way still go out.
	Close()
}

// Server serves any number of listeners under one set of limits.
type Server struct {
	log        *slog.Logger
	refused    func(limit string)
	complaints rate.Sometimes

	strangers, anyone *party

	input  inputBudget
	output atomic.Int64 // Bytes of replies that clients have not taken.
	// beat is a coarse clock, so that requests need set no deadlines.
	beat     atomic.Int64
	stopping atomic.Bool
	stopped  chan struct{}

	accepting, serving, watching sync.WaitGroup

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*Conn]struct{}
	parties   map[string]*party
}

// NewServer returns a server that must be stopped. The number of connections is for
// its listeners to limit.
func NewServer(refused func(limit string), log *slog.Logger) *Server {
	s := &Server{
		log:        log,
		refused:    refused,
		complaints: rate.Sometimes{First: 20, Interval: time.Second},
		strangers:  newParty(""),
		anyone:     newParty(""),
		stopped:    make(chan struct{}),
		conns:      map[*Conn]struct{}{},
	}
	s.parties = map[string]*party{"": s.anyone}
	s.beat.Store(1)
	s.watching.Go(s.watch)
	return s
}

// Serve accepts connections in the background, and closes the listener at Stop.
func (s *Server) Serve(listener net.Listener, open func(*Conn) Session) {
	s.accept(listener, func(c *Conn) { s.start(c, func() { c.serveFrames(open(c)) }) })
}

func (s *Server) accept(listener net.Listener, start func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
	s.accepting.Go(func() {
		for {
			socket, err := listener.Accept()
			switch {
			case err == nil:
				start(newConn(s, socket))
			case errors.Is(err, net.ErrClosed), s.stopping.Load():
				return
			default:
				s.complain("cannot accept a connection", "error", err)
				time.Sleep(acceptRetry)
			}
		}
	})
}

func (s *Server) start(c *Conn, serve func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	s.serving.Go(func() {
		serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// complain logs what clients can cause, at a rate that they cannot raise.
func (s *Server) complain(message string, args ...any) {
	s.complaints.Do(func() { s.log.Warn(message, args...) })
}

func (s *Server) eachConn(visit func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		visit(c)
	}
}

// Stop answers the requests that are under way, and closes every connection.
func (s *Server) Stop() {
	s.stopping.Store(true)
	s.mu.Lock()
	for _, listener := range s.listeners {
		listener.Close()
	}
	s.mu.Unlock()
	s.accepting.Wait()

	s.eachConn((*Conn).interruptRead)
	impatience := time.AfterFunc(stopGrace, func() { s.eachConn((*Conn).Close) })
	s.serving.Wait()
	impatience.Stop()
	close(s.stopped)
	s.watching.Wait()
}
