package client

import (
	"context"
	"time"
)

// SendAsync starts a send and returns. It blocks while too many are pending (see
// [WithMaxPending]), and ctx bounds only that wait: a send that was taken has the
// send timeout, and [Client.Close] waits for it. So with a ctx that has ended, it
// takes the message if there is room and fails at once if there is none.
//
// If SendAsync returns nil, done is called once with what [Client.Send] would
// have returned, and m's slices and map must not change until then. Callbacks run
// one at a time, so they should be quick. One that calls Flush or Close, or waits for
// room in SendAsync, waits for itself. If done is nil, a failure is logged.
func (c *Client) SendAsync(ctx context.Context, m Message, done func(Receipt, error)) error {
	o := c.newOutgoing(m)
	if o.err = o.prepare(ctx); o.err == nil {
		o.err = c.pending.add(ctx, o)
	}
	if o.err != nil {
		defer o.release()
		_, err := o.result()
		return err
	}
	if o.callback = done; done == nil {
		o.callback = c.logFailure
	}
	if o.message.OrderingKey != "" && !c.lanes.enter(o) {
		return nil
	}
	if r := o.knownRoute(); r != nil {
		_, err := o.launch(context.Background(), r)
		if err == nil {
			return nil
		}
		o.err = err
	}
	c.continueAsync(o)
	return nil
}

// Flush waits until the asynchronous sends that were taken before it have had their callbacks.
func (c *Client) Flush(ctx context.Context) error {
	select {
	case <-c.pending.cut():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Client) logFailure(r Receipt, err error) {
	if err != nil {
		c.log.Warn("an asynchronous send failed", "id", r.ID, "error", err)
	}
}

// continueAsync gives a goroutine to a send that has to wait for something.
func (c *Client) continueAsync(o *outgoing) {
	c.running.Go(func() { // Close waits for pending sends before it waits for running.
		if o.attempts == 0 {
			o.start = time.Now() // Its time did not run while it waited for room or its turn.
		}
		o.deliver(context.Background())
		c.complete(o)
	})
}

// complete queues the callback.
func (c *Client) complete(o *outgoing) {
	if o.message.OrderingKey != "" {
		c.lanes.leave(o)
	} else {
		c.pending.finished <- o
	}
}

func (c *Client) runCallbacks() {
	for o := range c.pending.finished {
		o.callback(o.result())
		c.pending.remove(o)
		o.release()
	}
}
