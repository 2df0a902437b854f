package client

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// firstRetryLevel is the delay level of a first retry. Each further one takes the next.
	firstRetryLevel = 3
	// retryPause is the time before a retry that does not go through the broker.
	retryPause = time.Second
	// maxSendBacks bounds the failed messages that wait for a broker to store them again.
	maxSendBacks = 512
)

func (c *Consumer) retriesAtBroker() bool { return !c.config.Ordered && !c.config.Broadcast }

// fail has the task's message retried or given up. Afterwards t is free for another.
func (c *Consumer) fail(t *task, err error) {
	f, about := c.feed, t.about("error", err)
	if s, ok := errors.AsType[*suspension](err); ok {
		f.warn("a handler has suspended its queue", about...)
		f.putBack(t, s.length)
		return
	}
	_, giveUp := errors.AsType[*rejection](err)
	if giveUp = giveUp || !c.retriesAtBroker() && int(t.stored.Message().Reconsumes)+t.failures >= c.config.retryLimit(); !giveUp {
		f.warn("a message failed", about...)
	}
	switch {
	case !giveUp && !c.retriesAtBroker():
		t.failures++
		f.putBack(t, retryPause)
	case c.config.Broadcast:
		f.log.Error("skipping a message that failed, as a broadcast has no dead letters", about...)
		f.finish(t)
	default:
		c.sendBackSoon(t, giveUp, about)
	}
}

// sendBackSoon spares the worker the wait for the broker's sync, which many failures can then share.
// The message stays unfinished meanwhile, so it holds its offset, a hand-over and an ordered queue.
func (c *Consumer) sendBackSoon(t *task, giveUp bool, about []any) {
	f, room := c.feed, c.config.BufferBytes
	weight := int64(min(max(len(t.stored), room/maxSendBacks), room))
	if c.sendingBack.Acquire(f.ctx, weight) != nil {
		f.putBack(t, 0) // The consumer has closed.
		return
	}
	t = f.detach(t)
	go func() {
		defer c.sendingBack.Release(weight)
		if c.sendBack(t, giveUp) != nil {
			f.putBack(t, retryPause)
			return
		}
		if giveUp {
			f.warn("a message has become a dead letter", about...)
		}
		f.finish(t)
	}()
}

// sendBack has the broker store a copy of the message, as a retry or a dead letter.
func (c *Consumer) sendBack(t *task, giveUp bool) error {
	level := int64(0) // The broker's schedule.
	if giveUp {
		level = -1
	}
	f, q := c.feed, t.cursor.queue
	err := f.persist(f.ctx, func(ctx context.Context) error {
		_, err := f.client.call(ctx, q.Broker, request{code: wire.SendBack, fields: func(e *wire.Encoder) {
			e.Text("group", f.wireGroup)
			e.Int("offset", t.stored.Position())
			e.Int("delayLevel", level)
			e.Int("maxReconsumeTimes", int64(c.config.retryLimit()))
			e.Text("originTopic", t.cursor.subscription.wireTopic)
			e.Text("unitMode", "false")
		}})
		return err
	})
	if isLasting(err) {
		err = c.resend(t, giveUp)
	}
	if err != nil {
		f.warn("cannot send a failed message back, so it is retried here", t.about("error", err)...)
	}
	return err
}

// resend supplies the copy itself, for a broker whose retention has deleted the original.
func (c *Consumer) resend(t *task, giveUp bool) error {
	f := c.feed
	decoded, err := f.decode(t.cursor, t.fetched)
	if err != nil {
		return err
	}
	m, limit := t.stored.Message(), c.config.retryLimit()
	if giveUp {
		limit = 0
	}
	m.Properties = m.Properties.
		WithDefault(propertyRetryTopic, t.cursor.subscription.wireTopic).
		With(propertyDelayLevel, strconv.Itoa(firstRetryLevel+int(m.Reconsumes)))
	m.Body = decoded.Body
	m.Reconsumes++
	ctx, cancel := context.WithTimeout(f.ctx, settleTime)
	defer cancel()
	return f.client.sendRaw(ctx, naming.RetryTopic(f.wireGroup), &m, limit)
}
