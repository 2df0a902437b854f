package relay

import (
	"cmp"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// enqueue reports false if the request is the first that has to wait.
func (c *client) enqueue(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.carried += len(r.frame) + requestOverhead
	c.relay.carried.Add(int64(len(r.frame) + requestOverhead))
	if l := c.link; l != nil && l.state == ready && l.introduced {
		l.send(r)
		return true
	}
	c.waiting = append(c.waiting, r)
	return len(c.waiting) > 1
}

// release lets go of a request's frame. It needs c.mu, as all that follows does.
func (c *client) release(r *request) {
	if r.frame != nil {
		c.carried -= len(r.frame) + requestOverhead
		c.relay.carried.Add(-int64(len(r.frame) + requestOverhead))
		r.frame = nil
	}
}

// passOn gives the client the leader's reply.
func (c *client) passOn(r *request, reply *wire.Frame) {
	if reply.Code != wire.Success && !r.mayFail() {
		c.leaveInDoubt(r)
		return
	}
	if c.release(r); !r.header.IsOneWay() {
		c.conn.Send(func(dst []byte) []byte { return appendFrame(dst, r.header.Reply(reply.Code, reply.Remark), reply) })
	}
}

// takeBack deals with a request that its link will not answer.
func (c *client) takeBack(r *request) {
	switch {
	case r.kind == pull:
		c.answer(r.header, r.askAgain())
	case r.kind == once && r.doubted:
		c.leaveInDoubt(r)
	default:
		c.waiting = append(c.waiting, r)
	}
}

// due is when a waiting request is given up.
func (c *client) due(r *request) time.Time {
	if out := c.course.since.Add(outage); c.course.place == nowhere && out.Before(r.deadline) {
		return out
	}
	return r.deadline
}

func (c *client) expire(now time.Time) {
	if l := c.link; l != nil && l.state == leaving {
		return // The queue is out of order until the link has given all back.
	}
	for len(c.waiting) > 0 && !now.Before(c.due(c.waiting[0])) {
		r := c.waiting[0]
		c.waiting[0], c.waiting = nil, c.waiting[1:]
		if r.kind == pull && !now.Before(r.deadline) {
			// It has waited, so the client will not spin. A refusal would stop its queue for 3 s.
			c.release(r)
			c.answer(r.header, r.askAgain())
		} else {
			c.giveUp(r, c.cause())
		}
	}
}

func (c *client) cause() string {
	if c.course.place != there {
		return "this broker group has no leader; it needs a majority of its voters, and `apogee cluster status` shows them"
	}
	return fmt.Sprintf("this member cannot reach its group's leader at %s: %v", c.course.address, cmp.Or(c.trouble, errNoHello))
}

func (c *client) giveUp(r *request, cause string) {
	if !r.mayFail() {
		c.leaveInDoubt(r)
		return
	}
	c.release(r)
	c.refuse(r.header, cause)
}

func (c *client) leaveInDoubt(r *request) {
	if c.release(r); r.awaited() {
		c.conn.HangUp()
	}
}

// refuse says that a request has not been carried out. Producers try again after its code.
func (c *client) refuse(request wire.Header, cause string) {
	c.relay.complain("refusing requests", "client", c.conn.Remote.String(), "reason", cause)
	if request.Code == wire.QueryConsumerOffset {
		c.conn.HangUp() // Java 4.9 takes any error for "no offset", and skips the backlog.
		return
	}
	c.answer(request, transport.Answer{Code: wire.ServiceNotAvailable, Remark: cause})
}

func (c *client) answer(request wire.Header, a transport.Answer) {
	c.conn.Send(func(dst []byte) []byte { return a.To(request, dst) })
}
