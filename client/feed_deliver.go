package client

import (
	"context"
	"fmt"
	"time"
)

// decode turns a fetched message into the application's.
func (f *feed) decode(c *cursor, m fetched) (*Delivery, error) {
	d := new(Delivery)
	f.client.decode(d, m.stored, c.queue)
	if d.Retries += m.failures; d.Err != nil {
		return nil, fmt.Errorf("%w at offset %d of %v: %w", ErrUnreadable, d.Offset, c.queue, d.Err)
	}
	return d, nil
}

// handedOut calls the hooks for a message that has no handler.
func (f *feed) handedOut(ctx context.Context, d *Delivery) {
	if hooks := f.client.hooks; len(hooks) > 0 {
		event := ConsumeEvent{Group: f.group, Delivery: d, Start: time.Now()}
		hooks.afterConsume(hooks.beforeConsume(ctx, f.group, d), event)
	}
}
