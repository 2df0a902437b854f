package client

import (
	"context"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// retire waits for a stopped cursor's tasks, and leaves the rest to the division.
func (f *feed) retire(c *cursor) {
	patience, cancel := context.WithTimeout(f.hurry, f.patience)
	defer cancel()
	if !f.awaitTasks(patience, c) {
		f.interrupt(c)
		// The next owner of an ordered queue must not overtake a handler that still runs.
		if f.ordered {
			f.awaitTasks(f.hurry, c)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.suspension != nil {
		c.suspension.Stop()
	}
	switch {
	case !f.autoCommit:
	case f.polled && len(c.running) > 0:
		c.marked = max(c.marked, c.done()) // The application may have committed its batch itself.
	default:
		c.marked = c.done()
	}
	c.retiredAt = time.Now()
	nap.Wake(f.redivide)
}

func (f *feed) awaitTasks(ctx context.Context, c *cursor) (finished bool) {
	for {
		f.mu.Lock()
		finished = len(c.running) == 0
		f.mu.Unlock()
		if finished || ctx.Err() != nil {
			return finished
		}
		select {
		case <-c.changed:
		case <-ctx.Done():
		}
	}
}

func (f *feed) interrupt(c *cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range c.running {
		if t.cancel != nil {
			f.warn("a handler still runs, but its queue must be given up; the message will come again", "queue", c.queue)
			t.cancel(ErrNotAssigned)
		}
	}
}
