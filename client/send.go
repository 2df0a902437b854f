package client

import (
	"context"

	"github.com/apogeemq/apogee/internal/message"
)

// Send returns once a broker has stored m. It retries until ctx's deadline or,
// without one, for the send timeout. After an error that matches [ErrInDoubt]
// the message may have been stored, and after any other it has not.
//
// Concurrent sends share writes, so many goroutines calling Send are fast.
func (c *Client) Send(ctx context.Context, m Message) (Receipt, error) {
	o := c.newOutgoing(m)
	defer o.release()
	return o.send(ctx)
}

// SendOneWay returns once m has been written to a connection. The broker does not
// answer, so the message can be lost without an error.
func (c *Client) SendOneWay(ctx context.Context, m Message) error {
	o := c.newOutgoing(m)
	defer o.release()
	o.oneWay = true
	_, err := o.send(ctx)
	return err
}

func (o *outgoing) send(ctx context.Context) (Receipt, error) {
	if o.err = o.prepare(ctx); o.err == nil {
		o.deliverInTurn(ctx)
	}
	return o.result()
}

// sendRaw sends what the application did not write, to a topic by its name on the
// wire. It passes no hook and no check. maxRetries goes with a send to a retry topic.
func (c *Client) sendRaw(ctx context.Context, topic string, m *message.Message, maxRetries int) error {
	o := c.newOutgoing(Message{Topic: topic, Flag: m.Flag})
	defer o.release()
	o.topic, o.properties, o.retries, o.maxRetries = topic, append(o.properties, m.Properties...), int(m.Reconsumes), maxRetries
	o.setBody(m.Body)
	o.deliver(ctx)
	_, err := o.result()
	return err
}
