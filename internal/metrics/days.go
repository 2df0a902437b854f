package metrics

import "sync"

// Traffic counts the messages of all topics since the server started.
type Traffic struct{ Sent, Delivered int64 }

// Days is the traffic now, and as it stood when today and yesterday began.
type Days struct{ Now, Today, Yesterday Traffic }

type calendar struct {
	mu   sync.Mutex
	day  int
	days Days
}

// note turns the page if midnight has passed since the last sample.
func (c *calendar) note(now totals) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if day := now.time.YearDay(); day != c.day {
		c.day, c.days.Yesterday, c.days.Today = day, c.days.Today, c.days.Now
	}
	c.days.Now = Traffic{now.sent, now.delivered}
}

func (c *calendar) at(now Traffic) Days {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Days{now, c.days.Today, c.days.Yesterday}
}

// Days goes by the server's time zone.
func (s *Set) Days() Days {
	if s == nil {
		return Days{}
	}
	return s.calendar.at(Traffic{s.sent.total.messages.Load(), s.delivered.total.messages.Load()})
}
