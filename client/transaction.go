package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// Outcome is what became of a local transaction.
type Outcome int

const (
	// Unknown leaves the message hidden, and the broker asks a [Checker] later.
	Unknown Outcome = iota
	// Commit delivers the message.
	Commit
	// Rollback drops it.
	Rollback
)

func (o Outcome) String() string {
	switch o {
	case Commit:
		return "commit"
	case Rollback:
		return "rollback"
	default:
		return "unknown"
	}
}

// An Executor runs the local transaction once the broker holds its message. It
// should store the receipt's ID, or a key of the message, for the [Checker] to find.
//
// [Commit] with an error counts as [Unknown], so `return client.Commit, tx.Commit()` is safe.
type Executor func(ctx context.Context, r Receipt) (Outcome, error)

// SendTransaction stores m hidden from consumers, runs execute, and tells the
// broker the outcome. The client needs [WithChecker].
//
// It returns the outcome that it sent, with execute's error. If m could not be stored,
// execute is not run, and the outcome is [Rollback] with the send's error. If the outcome
// does not reach the broker, that is only logged: the broker will ask the checker.
func (c *Client) SendTransaction(ctx context.Context, m Message, execute Executor) (Receipt, Outcome, error) {
	switch {
	case c.checker == nil:
		return Receipt{}, Rollback, invalid("transaction: the client needs WithChecker and WithProducerGroup, to settle an outcome that is lost")
	case m.DelayLevel != 0:
		return Receipt{}, Rollback, invalid("transaction: it cannot have a DelayLevel; use Delay or DeliverAt")
	}
	o := c.newOutgoing(m)
	defer o.release()
	o.sysFlag = message.FlagHalf
	o.properties = appendProperty(appendProperty(o.properties, propertyTransaction, "true"), message.PropertyProducerGroup, c.wireGroup)
	receipt, err := o.send(ctx)
	if err != nil {
		return receipt, Rollback, err
	}
	position, err := strconv.ParseInt(receipt.OffsetID[max(0, len(receipt.OffsetID)-16):], 16, 64)
	if err != nil {
		return receipt, Rollback, inDoubt(fmt.Errorf("the broker's message id is unreadable: %w", err))
	}
	outcome, err := execute(ctx, receipt)
	if err != nil && outcome == Commit {
		outcome = Unknown
	}
	// The local transaction has happened, even if the caller has since gone.
	c.settle(context.WithoutCancel(ctx), half{receipt.Queue.Broker, o.topic, position, receipt.Offset},
		TransactionEvent{Message: &o.message, Address: o.conn.address, Outcome: outcome})
	return receipt, outcome, err
}

// half is how a broker finds a transaction's hidden message.
type half struct {
	broker, topic    string
	position, offset int64
}

func (c *Client) settle(ctx context.Context, h half, e TransactionEvent) {
	r := request{code: wire.EndTransaction, fields: func(f *wire.Encoder) {
		f.Text("producerGroup", c.wireGroup)
		f.Text("topic", h.topic)
		f.Int("commitLogOffset", h.position)
		f.Int("tranStateTableOffset", h.offset)
		f.Int("commitOrRollback", map[Outcome]int64{Commit: wire.TransactionCommit, Rollback: wire.TransactionRollback}[e.Outcome])
		f.Text("fromTransactionCheck", strconv.FormatBool(e.Checked))
		f.Text("msgId", e.Message.ID)
		f.Text("transactionId", e.Message.ID)
		f.Text("bname", h.broker)
	}}
	// Unknown is what the broker believes already.
	if e.Outcome == Commit || e.Outcome == Rollback {
		// Apache RocketMQ delivers twice if it is told twice.
		again := func(err error) bool { return isUnavailable(err) && !errors.Is(err, ErrInDoubt) }
		e.Err = c.persist(ctx, again, func(ctx context.Context) error {
			_, err := c.call(ctx, h.broker, r)
			return err
		})
	}
	if e.Err != nil {
		c.log.Warn("the broker did not confirm a transaction's outcome", "id", e.Message.ID, "outcome", e.Outcome, "error", e.Err)
	}
	c.hooks.afterTransaction(ctx, e)
}
