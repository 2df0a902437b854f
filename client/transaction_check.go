package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// A Checker tells a broker what became of a transaction whose outcome it lacks.
// The message may be from any client of the producer group, and its executor may
// still be running. An error or a panic counts as [Unknown].
type Checker func(ctx context.Context, d *Delivery) (Outcome, error)

// maxChecks bounds the running checkers. A check beyond it waits for the broker's next round.
const maxChecks = 1024

// WithChecker answers brokers' questions about the producer group's transactions.
// Brokers can ask once the client has sent to them, or after [Client.Connect].
func WithChecker(check Checker) Option { return func(c *config) { c.checker = check } }

func (c *Client) checkTransaction(from *conn, request *wire.Frame) {
	stored, _, err := message.Cut(request.Body)
	args := request.Args()
	h := half{broker: from.peer.name, position: args.Int64("commitLogOffset"), offset: args.OptionalInt64("tranStateTableOffset")}
	if err = errors.Join(err, args.Err()); err != nil {
		c.log.Warn("a broker's transaction check is unreadable", "broker", h.broker, "error", err)
		return
	}
	if c.checker == nil || string(stored.Properties().Get(message.PropertyProducerGroup)) != c.wireGroup {
		return
	}
	select {
	case c.checks <- struct{}{}:
	default:
		return
	}
	c.spawn(func() {
		defer func() { <-c.checks }()
		h.topic = string(stored.Topic())
		d := c.decode(stored, Queue{c.unqualify(h.topic), h.broker, int(stored.Queue())})
		m := d.Message()
		m.ID = d.ID
		outcome, err := c.runChecker(d)
		if err != nil {
			outcome = Unknown
			c.log.Warn("a transaction's checker failed", "id", m.ID, "error", err)
		}
		c.settle(c.ctx, h, TransactionEvent{Message: &m, Address: from.address, Outcome: outcome, Checked: true})
	})
}

func (c *Client) runChecker(d *Delivery) (_ Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if d.Err != nil {
		return Unknown, d.Err
	}
	return c.checker(c.ctx, d)
}
