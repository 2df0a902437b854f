package relay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// enqueue reports false if the request has to wait, and no alarm is set for that.
func (c *client) enqueue(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.kind == pull && (c.held >= maxHeldEach || c.relay.held.Load() >= maxHeld) {
		c.refuse(r.header, "too many pulls are waiting on this member; use the leader, or fewer queues")
		return true
	}
	c.charge(r.kind, r.weight)
	if l := c.link; l != nil && l.state == ready && l.introduced {
		l.send(r)
		return true
	}
	c.waiting = append(c.waiting, r)
	return !c.due(r).Before(c.alarmAt) && len(c.waiting) > 1
}

// charge needs c.mu, as all that follows does.
func (c *client) charge(k kind, bytes int) {
	own, all := &c.carried, &c.relay.carried
	if k == pull {
		own, all = &c.held, &c.relay.held
	}
	*own += bytes
	all.Add(int64(bytes))
}

func (c *client) release(r *request) { c.charge(r.kind, -r.weight) }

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
	case r.doubted && (r.kind == once || r.kind == merged && !recognisable(unpack(r.frame))):
		c.leaveInDoubt(r)
		return
	case r.doubted && r.kind == pull:
		r.markRepeated()
		r.deadline = time.Now().Add(pullPatience)
	}
	c.waiting = append(c.waiting, r)
}

// due is when a waiting request is given up.
func (c *client) due(r *request) time.Time {
	if c.course.place == nowhere {
		return earlier(r.deadline, c.course.since.Add(outage))
	}
	return r.deadline
}

// expire gives up what has waited too long, and returns when to look again.
func (c *client) expire(now time.Time) (next time.Time) {
	// So that requests that are due one after another do not each cost a scan.
	const leastStep = 20 * time.Millisecond
	next = now.Add(pullPatience)
	c.waiting = slices.DeleteFunc(c.waiting, func(r *request) bool {
		due := c.due(r)
		if !due.After(now) {
			c.giveUp(r, c.cause())
			return true
		}
		next = earlier(next, due)
		return false
	})
	return now.Add(max(next.Sub(now), leastStep))
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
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
	c.conn.Send(func(dst []byte) []byte {
		return transport.Answer{Code: wire.ServiceNotAvailable, Remark: cause}.To(request, dst)
	})
}
