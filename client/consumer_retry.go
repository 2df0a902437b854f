package client

import (
	"context"
	"strconv"

	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// firstRetryLevel is the delay level of a first retry. Each further one takes the next.
const firstRetryLevel = 3

// sendBack has the broker store a copy of the message, as a retry or a dead letter.
func (w *worker) sendBack(giveUp bool) error {
	level := int64(0) // The broker's schedule.
	if giveUp {
		level = -1
	}
	f, q := w.feed, w.cursor.queue
	err := f.persist(f.ctx, func(ctx context.Context) error {
		_, err := f.client.call(ctx, q.Broker, request{code: wire.SendBack, fields: func(e *wire.Encoder) {
			e.Text("group", f.wireGroup)
			e.Int("offset", w.stored.Position())
			e.Int("delayLevel", level)
			e.Int("maxReconsumeTimes", int64(w.config.retryLimit()))
			e.Text("originTopic", w.cursor.subscription.wireTopic)
			e.Text("unitMode", "false")
		}})
		return err
	})
	if isLasting(err) {
		err = w.resend(giveUp)
	}
	if err != nil {
		f.warn("cannot send a failed message back, so it is retried here", "queue", q, "offset", w.stored.QueueOffset(), "error", err)
	}
	return err
}

// resend supplies the copy itself, for a broker whose retention has deleted the original.
func (w *worker) resend(giveUp bool) error {
	f := w.feed
	decoded, err := f.decode(w.cursor, w.fetched)
	if err != nil {
		return err
	}
	m, limit := w.stored.Message(), w.config.retryLimit()
	if giveUp {
		limit = 0
	}
	m.Properties = m.Properties.
		WithDefault(propertyRetryTopic, w.cursor.subscription.wireTopic).
		With(propertyDelayLevel, strconv.Itoa(firstRetryLevel+int(m.Reconsumes)))
	m.Body = decoded.Body
	m.Reconsumes++
	ctx, cancel := context.WithTimeout(f.ctx, settleTime)
	defer cancel()
	return f.client.sendRaw(ctx, naming.RetryTopic(f.wireGroup), &m, limit)
}
