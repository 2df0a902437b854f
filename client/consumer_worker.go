package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// retryPause is the time before a retry that does not go through the broker.
const retryPause = time.Second

var errHandlerExited = fmt.Errorf("%w: it ended its goroutine", ErrHandlerPanic)

// worker runs one handler at a time. Its context and timer last until a
// message fails, since new ones for each message would cost more than all the rest.
type worker struct {
	*Consumer
	task
	ctx   context.Context
	timer *time.Timer
	// expired says, once the timer has fired, whether that finished the task.
	expired chan bool
}

func (w *worker) run() {
	w.expired = make(chan bool, 1)
	w.timer = time.AfterFunc(w.config.Timeout, w.expire)
	w.timer.Stop()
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
	w.timer.Reset(w.config.Timeout)
	returned := false
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("%w: %v", ErrHandlerPanic, panicked)
			w.feed.warn("a handler panicked", "id", m.ID, "panic", panicked, "stack", string(debug.Stack()))
		} else if !returned {
			// runtime.Goexit, as in a test's Fatal, takes the worker with it.
			err = errHandlerExited
			go (&worker{Consumer: w.Consumer}).run()
		}
		finished := false
		if !w.timer.Stop() {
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
	w.feed.warn("a handler timed out; make it quicker or raise Timeout", "queue", w.cursor.queue, "offset", w.stored.QueueOffset(), "timeout", w.config.Timeout)
	finished := !abandoned && w.retriesAtBroker() && w.sendBack(false) == nil
	if finished {
		w.finish()
	}
	w.expired <- finished
}

func (w *worker) retriesAtBroker() bool { return !w.config.Ordered && !w.config.Broadcast }

// settle ends the task as the handler's result demands.
func (w *worker) settle(err error) {
	if err == nil {
		w.finish()
		return
	}
	if errors.Is(context.Cause(w.ctx), ErrNotAssigned) {
		w.putBack(0) // The next owner has it anyway.
		return
	}
	about := []any{"queue", w.cursor.queue, "offset", w.stored.QueueOffset(), "error", err}
	if s, ok := errors.AsType[*suspension](err); ok {
		w.feed.warn("a handler has suspended its queue", about...)
		w.putBack(s.length)
		return
	}
	_, giveUp := errors.AsType[*rejection](err)
	if giveUp = giveUp || !w.retriesAtBroker() && int(w.stored.Message().Reconsumes)+w.failures >= w.config.retryLimit(); !giveUp {
		w.feed.warn("a message failed", about...)
	}
	switch {
	case !giveUp && !w.retriesAtBroker():
		w.failures++
		w.putBack(retryPause)
	case w.config.Broadcast:
		w.feed.log.Error("skipping a message that failed, as a broadcast has no dead letters", about...)
		w.finish()
	case w.sendBack(giveUp) != nil:
		w.putBack(retryPause)
	default:
		if giveUp {
			w.feed.warn("a message has become a dead letter", about...)
		}
		w.finish()
	}
}

func (w *worker) finish() {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	w.cursor.finish(&w.task)
	w.feed.offer(w.cursor)
}

// putBack returns the message to its queue, which then rests for a pause.
func (w *worker) putBack(pause time.Duration) {
	f, c := w.feed, w.cursor
	f.mu.Lock()
	defer f.mu.Unlock()
	pause = max(pause, time.Millisecond)
	until := time.Now().Add(pause)
	if c.putBack(&w.task); c.stopped || !until.After(c.suspendedUntil) {
		return
	}
	if c.suspension != nil {
		c.suspension.Stop()
	}
	c.suspendedUntil, c.suspension = until, time.AfterFunc(pause, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if c.suspendedUntil.Equal(until) { // Or a longer pause came as this one ended.
			c.suspension = nil
			f.offer(c)
		}
	})
}
