package client

import (
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/wire"
)

// A connection keeps time in beats, which spares each request a timer. Beats
// also stand still while this process does, so its own pause is not blamed on the server.
const (
	beatLength = 100 * time.Millisecond

	// probeAfter is how long a broker that holds pulls may be silent before it is asked for a sign of life.
	probeAfter = 700 * time.Millisecond
	// overdueAfter is how long a reply may take before we look for a new master.
	overdueAfter = 500 * time.Millisecond
	// deadAfter is how long a server may leave every request unanswered. It is
	// below the send timeout, so that a send can still succeed on a new connection.
	deadAfter = 7 * time.Second
	// slowestLink, in bytes a second, gives a large write more time than that.
	slowestLink = 128 << 10
)

var (
	errReplaced = errors.New("another address has taken its place")
	errSilent   = errors.New("it has stopped answering")
	errNoAnswer = errors.New("no answer came in time")
)

// watch times requests out, and notices a server that is frozen or cut off
// while its socket stays open.
func (c *conn) watch() {
	ticker := time.NewTicker(beatLength)
	defer ticker.Stop()
	var silence time.Duration
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		s := c.survey()
		for _, w := range s.expired {
			w.finish(nil, inDoubt(c.describe(errNoAnswer)))
		}
		// Silence counts from the first request that it leaves unanswered.
		if c.heard.Swap(false) {
			silence = 0
		} else if silence > 0 || !s.idle {
			silence += beatLength
		}
		switch {
		case s.retired && (s.overdue || !s.expecting):
			c.cancel(errReplaced)
		case silence >= deadAfter+time.Duration(s.written/slowestLink)*time.Second:
			c.cancel(errSilent)
		case s.overdue:
			c.peer.suspect()
		case silence >= probeAfter && !s.expecting && c.peer.broker != nil:
			c.post(request{code: wire.GetMinOffset, fields: func(e *wire.Encoder) {
				e.Text("topic", templateTopic)
				e.Int("queueId", 0)
			}})
		}
	}
}

type survey struct {
	expired   []waiter
	idle      bool // Nothing waits.
	expecting bool // A reply should come soon.
	overdue   bool // It should have come by now.
	retired   bool
	written   int
}

func (c *conn) survey() (s survey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.beat++
	for opaque, w := range c.waiting {
		// The first beat may have come at once.
		waited := time.Duration(c.beat-w.since-1) * beatLength
		stalled := time.Duration(c.beat-max(w.since, c.served)-1) * beatLength
		if waited >= w.limit || !w.held && stalled >= w.stall {
			s.expired = append(s.expired, w)
			delete(c.waiting, opaque)
		} else if !w.held {
			s.expecting, s.overdue = true, s.overdue || stalled >= overdueAfter
		}
	}
	s.idle, s.retired, s.written = len(c.waiting) == 0, c.retired, c.written
	return s
}

// retire closes the connection once the replies that are on their way have come.
func (c *conn) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
}
