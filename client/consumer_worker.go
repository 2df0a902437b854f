package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

var errHandlerExited = fmt.Errorf("%w: it ended its goroutine", ErrHandlerPanic)

// worker runs one handler at a time. Its context lasts until a message
// fails, since a new one for each message would cost more than all the rest.
type worker struct {
	*Consumer
	task
	ctx   context.Context
	alarm *alarm
	// expired says, once the alarm has rung, whether that finished the task.
	expired chan bool
	// succeeded leaves it to take to finish the task, so that a message takes the feed's lock once.
	succeeded bool
}

// work is a worker's goroutine.
func (c *Consumer) work() {
	w := &worker{Consumer: c, expired: make(chan bool, 1)}
	w.alarm = newAlarm(c.config.Timeout, w.expire)
	defer w.alarm.release()
	for w.take() {
		w.handle()
	}
	if w.cancel != nil {
		w.cancel(ErrClosed)
	}
}

// take waits for a message, and reports false when the consumer closes.
func (w *worker) take() bool {
	f := w.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.succeeded {
		w.succeeded = false
		w.cursor.finish(&w.task)
		f.list(w.cursor) // This worker is about to look, so no other need wake.
	}
	for ; !f.closing; f.offered.Wait() {
		if w.paused {
			continue
		}
		if c := f.nextReady(); c != nil {
			if w.ctx == nil || w.ctx.Err() != nil {
				w.ctx, w.cancel = context.WithCancelCause(context.Background())
			}
			c.begin(&w.task)
			c.pop()
			f.tookFrom(c)
			return true
		}
	}
	return false
}

func (w *worker) handle() {
	m, err := w.feed.decode(w.cursor, w.fetched)
	if err != nil {
		w.settle(err)
		return
	}
	hooks, event := w.feed.client.hooks, ConsumeEvent{Group: w.config.Group, Delivery: m}
	if len(hooks) > 0 {
		event.Start = time.Now()
	}
	ctx := hooks.beforeConsume(w.ctx, event.Group, m)
	w.alarm.begin()
	returned := false
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("%w: %v", ErrHandlerPanic, panicked)
			w.feed.warn("a handler panicked", "id", m.ID, "panic", panicked, "stack", string(debug.Stack()))
		} else if !returned {
			// runtime.Goexit, as in a test's Fatal, takes the worker with it.
			err = errHandlerExited
			go w.work()
		}
		finished := false
		if !w.alarm.end() {
			finished, err = <-w.expired, ErrHandlerTimeout
		}
		event.Err, event.Panicked = err, !returned
		if hooks.afterConsume(ctx, event); !finished {
			w.settle(err)
		}
		if err != nil {
			w.cancel(err) // Frees what the handler left behind, such as an open sql.Tx.
		}
	}()
	err = w.handler(ctx, m)
	returned = true
}

// expire fails a message while its handler still runs, which may be for ever.
// An ordered queue has to wait for the handler all the same.
func (w *worker) expire() {
	abandoned := w.ctx.Err() != nil
	w.cancel(ErrHandlerTimeout)
	w.feed.warn("a handler timed out; make it quicker or raise Timeout", w.about("timeout", w.config.Timeout)...)
	finished := !abandoned && w.retriesAtBroker() && w.sendBack(&w.task, false) == nil
	if finished {
		w.feed.finish(&w.task)
	}
	w.expired <- finished
}

// settle ends the task as the handler's result demands.
func (w *worker) settle(err error) {
	switch {
	case err == nil:
		w.succeeded = true
	case errors.Is(context.Cause(w.ctx), ErrNotAssigned):
		w.feed.putBack(&w.task, 0) // The next owner has it anyway.
	default:
		w.fail(&w.task, err)
	}
}
