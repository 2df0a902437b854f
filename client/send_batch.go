package client

import (
	"context"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// SendBatch stores the messages together, in order, in one queue, and returns a
// receipt for each. They must share a topic and an ordering key, cannot be timed,
// are not compressed, and must together fit the limit of one body.
func (c *Client) SendBatch(ctx context.Context, messages ...Message) ([]Receipt, error) {
	if len(messages) == 0 {
		return nil, nil
	}
	o := c.newOutgoing(Message{})
	defer o.release()
	messages = append([]Message(nil), messages...)
	hookCtxs := make([]context.Context, len(messages))
	for i := range messages {
		var err error
		if hookCtxs[i], err = c.admit(ctx, &messages[i], o.start); o.err == nil {
			o.err = err
		}
	}
	if o.message = messages[0]; o.err == nil {
		o.err = o.prepareBatch(messages)
	}
	if o.err == nil {
		o.deliverInTurn(ctx)
	}
	whole, err := o.result()
	receipts := make([]Receipt, len(messages))
	for i := range receipts {
		r := &receipts[i]
		if r.ID = messages[i].ID; err == nil {
			r.Queue, r.Offset = whole.Queue, whole.Offset+int64(i)
			r.OffsetID, whole.OffsetID, _ = strings.Cut(whole.OffsetID, ",")
		}
		c.hooks.afterSend(hookCtxs[i], o.event(&messages[i], *r))
	}
	return receipts, err
}

func (o *outgoing) prepareBatch(messages []Message) (err error) {
	for i := range messages {
		m := &messages[i]
		if m.Topic != o.message.Topic || m.OrderingKey != o.message.OrderingKey || m.isTimed() {
			return invalid("batch: message %d is timed, or differs from the first in topic or ordering key; send it apart", i)
		}
		o.properties = m.appendProperties(o.properties[:0])
		if err := checkProperties(o.properties); err != nil {
			return err
		}
		o.scratch = message.AppendBatchEntry(o.scratch, &message.Message{Body: m.Body, Properties: o.properties, Flag: m.Flag})
		if len(o.scratch) > o.client.maxBody {
			return invalid("batch: it passes the limit of %d bytes at message %d; split it", o.client.maxBody, i)
		}
	}
	// RocketMQ 4 adds the request's properties to each message, so they hold no id.
	o.code, o.body, o.properties = wire.SendBatchMessage, o.scratch, appendProperty(o.properties[:0], "WAIT", "true")
	o.topic, err = o.client.wireTopic(o.message.Topic)
	return err
}
