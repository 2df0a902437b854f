package relay

import (
	"cmp"
	"slices"
	"time"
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
	expiry := c.expire(now)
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
	c.setAlarm(now, expiry)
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
			c.leaveInDoubt(r)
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
		case r.awaited():
			c.conn.HangUp()
		}
		c.mu.Lock()
		c.release(r)
		c.mu.Unlock()
	}
	if c.stopping {
		c.broker.Stop()
	}
}

func (c *client) setAlarm(now, expiry time.Time) {
	var times []time.Time
	l := c.link
	if len(c.waiting) > 0 {
		times = append(times, expiry)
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
		c.alarmAt = slices.MinFunc(times, time.Time.Compare)
		c.alarm = time.AfterFunc(c.alarmAt.Sub(now), c.wake)
	}
}
