package client

import (
	"errors"
	"fmt"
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
	// deadAfter is how long a server may leave every request unanswered.
	deadAfter = 15 * time.Second
)

var (
	errReplaced = errors.New("another address has taken its place")
	errSilent   = fmt.Errorf("it has been silent for %v", deadAfter)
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
			w.finish(nil, inDoubt(c.describe(fmt.Errorf("no answer within %v", w.timeout))))
		}
		if silence += beatLength; c.heard.Swap(false) || s.idle && len(s.expired) == 0 {
			silence = 0
		}
		switch {
		case s.retired && (s.overdue || !s.expecting):
			c.cancel(errReplaced)
		case silence >= deadAfter:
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
}

func (c *conn) survey() (s survey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.beat++
	for opaque, w := range c.waiting {
		// The first beat may have come at once.
		waited := time.Duration(c.beat-w.since-1) * beatLength
		if waited >= w.timeout {
			s.expired = append(s.expired, w)
			delete(c.waiting, opaque)
		} else if !w.held {
			s.expecting, s.overdue = true, s.overdue || waited >= overdueAfter
		}
	}
	s.idle, s.retired = len(c.waiting) == 0, c.retired
	return s
}

// retire closes the connection once the replies that are on their way have come.
func (c *conn) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
}
