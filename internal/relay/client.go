package relay

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// patience is how long a request waits for a leader. Stock clients give a send 3 s, and
	// one that they have given up and sent again must not arrive as well.
	patience = 2500 * time.Millisecond
	// pullPatience and the longest hold are within the 30 s that clients give a pull.
	pullPatience = 4 * time.Second
	// outage is how long a group may be without a leader before requests stop waiting, so
	// that producers turn to another group at once.
	outage = 5 * time.Second

	// Beyond these bytes of unanswered requests, a connection's are left unread.
	maxCarriedEach, maxCarried = 1 << 20, 32 << 20
	// Pulls stay unanswered for long, so they count apart, and are refused beyond these.
	maxHeldEach, maxHeld = 16 << 20, 64 << 20
	// smallRequest always finds room on a connection that has no other under way.
	smallRequest = 4 << 10
	roomPoll     = 5 * time.Millisecond
)

// client is the session of a client's own connection. Its reading goroutine makes
// every decision, in advance. Other goroutines pass replies on, and wake it.
type client struct {
	relay *Relay
	conn  *transport.Conn

	course   *course
	unwatch  func() bool
	broker   transport.Session // While requests are served here.
	presence presence
	numbered uint64
	stopping bool
	alarm    *time.Timer
	alarmAt  time.Time
	// The next link is dialled at nextDial, and the last failed for trouble.
	nextDial time.Time
	pause    time.Duration
	trouble  error

	// progress is for the reading goroutine, when it waits outside the transport.
	progress chan struct{}

	mu      sync.Mutex
	link    *link
	waiting []*request
	// The bytes of unanswered pulls, and of other requests.
	held, carried int
}

// OpenClient starts a session on a client's connection.
func (r *Relay) OpenClient(conn *transport.Conn) transport.Session {
	c := &client{relay: r, conn: conn, presence: presence{all: &r.remembered}, progress: make(chan struct{}, 1)}
	conn.OnWake(c.advance)
	c.follow(r.course.Load())
	c.advance()
	return c
}

func (c *client) follow(next *course) {
	c.course, c.unwatch = next, context.AfterFunc(next.over, c.wake)
	c.nextDial, c.pause, c.trouble = time.Time{}, 0, nil
}

func (c *client) signal() { nap.Wake(c.progress) }

func (c *client) wake() {
	c.signal()
	c.conn.Wake()
}

func (c *client) Handle(f *wire.Frame) {
	if c.relay.course.Load() != c.course {
		c.advance()
	}
	if c.broker != nil {
		c.serve(f)
	} else {
		c.carry(f)
	}
}

// serve hands a frame to this member's broker.
func (c *client) serve(f *wire.Frame) {
	c.notePresence(f)
	if c.course.place == standIn && !f.IsReply() && !rules[f.Code].standIn {
		c.refuse(f.Header, "this broker is a slave whose master is down, and only serves reads; start the master, or promote the slave")
		return
	}
	c.broker.Handle(f)
}

func (c *client) notePresence(f *wire.Frame) {
	if (f.Code == wire.Heartbeat || f.Code == wire.UnregisterClient) && !f.IsReply() {
		c.presence.note(f)
	}
}

// carry sends a frame to the leader, or keeps it until there is one.
func (c *client) carry(f *wire.Frame) {
	size, fits := packedSize(f)
	if !fits {
		if !f.IsReply() {
			c.conn.Answer(f.Header, transport.Answer{Code: wire.NotSupported, Remark: fmt.Sprintf("request code %d of %d bytes cannot be passed to the leader", f.Code, size)})
		}
		return
	}
	deadline := time.Now().Add(patience)
	if !c.await(deadline, func() bool { return c.broker != nil || c.hasRoom(size) }) {
		if c.conn.Refused("relayed-bytes"); !f.IsReply() {
			c.refuse(f.Header, "too many requests are waiting for this broker group's leader; try again")
		}
		return
	}
	switch {
	case c.broker != nil:
		c.serve(f)
	case f.IsReply():
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.link != nil && c.link.state == ready {
			c.link.write(pack(f, size, f.Opaque, f.Flags))
		}
	case c.stopping && rules[f.Code].kind == pull:
		c.refuse(f.Header, stoppingRemark)
	default:
		c.notePresence(f)
		if !c.enqueue(c.newRequest(f, size, deadline)) {
			c.advance()
		}
	}
}

func (c *client) newRequest(f *wire.Frame, size int, deadline time.Time) *request {
	if c.numbered++; int32(c.numbered) == noRequest {
		c.numbered++
	}
	r := &request{
		header: f.Header, kind: rules[f.Code].kind, number: c.numbered, deadline: deadline,
		frame: pack(f, size, int32(c.numbered), f.Flags), weight: size + requestOverhead,
	}
	r.header.Remark = ""
	if r.kind == pull {
		r.deadline = deadline.Add(pullPatience - patience)
	}
	return r
}

// hasRoom needs c.mu.
func (c *client) hasRoom(size int) bool {
	if l := c.link; l != nil && l.state == ready && l.conn.Congested() {
		return false
	}
	return c.carried == 0 && size <= smallRequest || c.carried < maxCarriedEach && c.relay.carried.Load() < maxCarried
}

// await keeps the connection's affairs going until a condition holds under c.mu.
func (c *client) await(deadline time.Time, condition func() bool) bool {
	for {
		c.mu.Lock()
		holds := condition()
		c.mu.Unlock()
		if holds || !time.Now().Before(deadline) {
			return holds
		}
		c.conn.Flush()
		select {
		case <-c.progress:
		case <-time.After(roomPoll): // Room that other connections make is not signalled.
		}
		c.advance()
	}
}

const stoppingRemark = "this connection is ending; open another, or use another member of the broker group"

// Stop fails the pulls, as the broker does with those that it holds. Other requests
// are still carried.
func (c *client) Stop() {
	if c.stopping = true; c.broker != nil {
		c.broker.Stop()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = slices.DeleteFunc(c.waiting, func(r *request) bool {
		if r.kind == pull {
			c.giveUp(r, stoppingRemark)
		}
		return r.kind == pull
	})
	if c.link != nil {
		for opaque, r := range c.link.sent {
			if r.kind == pull {
				delete(c.link.sent, opaque)
				c.giveUp(r, stoppingRemark)
			}
		}
	}
}

// Close first sees the requests through: a client that sends one-way may leave at once.
func (c *client) Close() {
	c.presence.forget()
	c.await(time.Now().Add(patience), func() bool { return c.carried == 0 })
	c.unwatch()
	if c.alarm != nil {
		c.alarm.Stop()
	}
	if c.broker != nil {
		c.broker.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != nil {
		c.link.abandon()
	}
	for _, r := range c.waiting {
		c.giveUp(r, stoppingRemark)
	}
}
