package transport

import (
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// OnWake sets what Wake runs. It is for the function that opens a session.
func (c *Conn) OnWake(f func()) { c.onWake = f }

// Wake has the reading goroutine run the function of OnWake between two requests,
// even if the client is silent. It may be called from any goroutine, and never blocks.
func (c *Conn) Wake() {
	c.woken.Store(true)
	c.interruptRead()
}

// HangUp stops the session, sends the replies that are under way and closes. Like
// Close it says that the outcome of unanswered requests is unknown, but it leaves
// fewer of them. It may be called from any goroutine, and never blocks.
func (c *Conn) HangUp() {
	if !c.hangingUp.Swap(true) {
		c.interruptRead()
	}
}

// interruptRead makes the reading goroutine look around.
func (c *Conn) interruptRead() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	if c.sequence != nil {
		nap.Wake(c.sequence.interrupted)
	}
}
