package relay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// advance does whatever the course, the link and the time call for. A new way to the
// broker is taken only when the last is finished with, so requests keep their order.
func (c *client) advance() {
	if next := c.relay.course.Load(); next != c.course {
		c.unwatch()
		if c.follow(next); c.broker != nil {
			dismiss(c.broker)
			c.broker = nil
		}
	}

	now := time.Now()
	c.mu.Lock()
	c.tendLink(now)
	c.expire(now)
	var ours []*request
	opens := c.link == nil && c.broker == nil && (c.course.place == here || c.course.place == standIn)
	switch {
	case opens:
		ours, c.waiting = c.waiting, nil
	case c.link != nil && c.link.state == ready:
		c.sendWaiting()
	case c.link == nil && c.wantsLink() && !now.Before(c.nextDial):
		c.link = c.dial()
	}
	c.setAlarm(now)
	c.mu.Unlock()

	if opens {
		c.openBroker(ours)
	}
}

// wantsLink holds for a silent consumer too, which must stay in its group.
func (c *client) wantsLink() bool {
	return c.course.place == there && (len(c.waiting) > 0 || len(c.presence.frames) > 0)
}

func (c *client) tendLink(now time.Time) {
	l := c.link
	if l == nil {
		return
	}
	if l.course != c.course {
		l.leave()
	}
	if !l.finished(now) {
		return
	}
	l.abandon()
	c.link = nil
	slices.SortFunc(c.waiting, func(a, b *request) int { return cmp.Compare(a.number, b.number) })
	if l.course == c.course {
		c.pause = min(max(2*c.pause, firstPause), longestPause)
		c.nextDial, c.trouble = now.Add(c.pause), l.err
	}
}

func (c *client) sendWaiting() {
	l := c.link
	if !l.introduced {
		l.introduced, c.pause, c.trouble = true, 0, nil
		for _, frame := range c.presence.frames {
			l.write(frame)
		}
	}
	for _, r := range c.waiting {
		if r.repeatable(l.course.reign) {
			l.send(r)
		} else {
			c.release(r)
		}
	}
	c.waiting = nil
}

func (c *client) openBroker(waiting []*request) {
	c.broker = c.relay.open(c.conn)
	for _, frame := range c.presence.frames {
		c.broker.Handle(unpack(frame))
	}
	for _, r := range waiting {
		f := unpack(r.frame)
		switch f.Header = r.header; {
		case r.mayFail():
			c.serve(f)
		case c.course.place == here:
			c.conn.WithoutRefusal(r.header, func() { c.broker.Handle(f) })
		}
		c.mu.Lock()
		c.release(r)
		c.mu.Unlock()
	}
	if c.stopping {
		c.broker.Stop()
	}
}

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
	c.release(r)
	if !r.header.IsOneWay() && (reply.Code == wire.Success || r.mayFail()) {
		c.conn.Send(func(dst []byte) []byte { return appendFrame(dst, r.header.Reply(reply.Code, reply.Remark), reply) })
	}
}

// takeBack deals with a request that its link will not answer.
func (c *client) takeBack(r *request) {
	switch {
	case r.kind == pull:
		c.answer(r.header, r.askAgain())
	case r.kind == once && r.doubted:
		c.release(r)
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
	if c.release(r); r.mayFail() {
		c.refuse(r.header, cause)
	}
}

// refuse says that a request has not been carried out. Producers try again after its code.
func (c *client) refuse(request wire.Header, cause string) {
	c.relay.complain("refusing requests", "client", c.conn.Remote.String(), "reason", cause)
	// Java 4.9 takes any error for "no offset", and skips the backlog.
	if request.Code != wire.QueryConsumerOffset {
		c.answer(request, transport.Answer{Code: wire.ServiceNotAvailable, Remark: cause})
	}
}

func (c *client) answer(request wire.Header, a transport.Answer) {
	c.conn.Send(func(dst []byte) []byte { return a.To(request, dst) })
}

func (c *client) setAlarm(now time.Time) {
	var times []time.Time
	l := c.link
	if len(c.waiting) > 0 && (l == nil || l.state != leaving) {
		times = append(times, c.due(c.waiting[0]))
	}
	if l != nil && l.state != ready {
		times = append(times, l.until)
	}
	if l == nil && c.wantsLink() {
		times = append(times, c.nextDial)
	}
	if c.alarm != nil {
		c.alarm.Stop()
	}
	if len(times) > 0 {
		c.alarm = time.AfterFunc(slices.MinFunc(times, time.Time.Compare).Sub(now), c.wake)
	}
}
