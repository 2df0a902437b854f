package client

import (
	"context"
	"fmt"

	"github.com/apogeemq/apogee/internal/wire"
)

// Recall withdraws a timed message before it is due, by the handle in its [Receipt].
// Apache RocketMQ needs recallMessageEnable=true. After an error that matches
// [ErrInDoubt] the message may have been withdrawn.
func (c *Client) Recall(ctx context.Context, handle string) error {
	timed, readable := wire.ParseRecallHandle(handle)
	if !readable {
		return invalid("recall handle %.100q: pass the one from the receipt of a message with a Delay or DeliverAt", handle)
	}
	topic, broker := timed.Topic, timed.Broker
	err := c.persist(ctx, isUnavailable, func(ctx context.Context) error {
		if c.routes.broker(broker) == nil {
			if _, err := c.refresh(ctx, topic); err != nil {
				return err
			}
		}
		_, err := c.call(ctx, broker, request{code: wire.RecallMessage, fields: func(e *wire.Encoder) {
			e.Text("producerGroup", c.wireGroup)
			e.Text("topic", topic)
			e.Text("recallHandle", handle)
			e.Text("bname", broker)
		}})
		return err
	})
	if err != nil {
		return fmt.Errorf("recall from %.127q: %w", c.unqualify(topic), err)
	}
	return nil
}
