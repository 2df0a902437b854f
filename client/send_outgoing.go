package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// outgoing is one send request through all its attempts. Its content is encoded
// once, so every attempt has the same id, body and properties, and Apogee can merge them.
type outgoing struct {
	client  *Client
	message Message         // For a batch, the first.
	hookCtx context.Context // Nil until the hooks have seen the message.
	start   time.Time

	code       wire.Code
	topic      string // On the wire.
	body       []byte
	properties []byte
	sysFlag    int32
	oneWay     bool
	// retries and maxRetries go with a send to a retry topic.
	retries, maxRetries int

	// pinned keeps every attempt in queue.
	pinned   bool
	queue    Queue
	conn     *conn
	attempts int
	timeouts int
	doubt    bool // Some attempt may have been stored.

	receipt Receipt
	region  string
	err     error
	done    chan struct{}

	callback func(Receipt, error) // Of an asynchronous send.
	weight   int
	flush    *flushGroup
	// awaited says that a goroutine waits on done for the attempt.
	awaited bool

	scratch []byte // For a compressed body.
}

func (c *Client) newOutgoing(m Message) *outgoing {
	o, _ := c.sends.Get().(*outgoing)
	if o == nil {
		o = &outgoing{client: c, done: make(chan struct{}, 1)}
	}
	o.message, o.code, o.start = m, wire.SendMessageV2, time.Now()
	return o
}

func (o *outgoing) release() {
	*o = outgoing{client: o.client, done: o.done, properties: o.properties[:0], scratch: o.scratch[:0]}
	o.client.sends.Put(o)
}

// admit gives m its id, shows it to the hooks and checks it.
func (c *Client) admit(ctx context.Context, m *Message, now time.Time) (hookCtx context.Context, err error) {
	if m.ID == "" {
		m.ID = c.ids.next(now)
	}
	if len(c.hooks) > 0 {
		own := make(map[string]string, len(m.Properties))
		maps.Copy(own, m.Properties)
		m.Properties = own
		ctx = c.hooks.beforeSend(ctx, m)
	}
	return ctx, m.check(c.maxBody)
}

// prepare encodes the message, after any properties that the caller has added.
func (o *outgoing) prepare(ctx context.Context) (err error) {
	c, m := o.client, &o.message
	if o.hookCtx, err = c.admit(ctx, m, o.start); err != nil {
		return err
	}
	if o.topic == "" {
		if o.topic, err = c.wireTopic(m.Topic); err != nil {
			return err
		}
	}
	o.properties = m.appendProperties(o.properties)
	o.setBody(m.Body)
	return checkProperties(o.properties)
}

func checkProperties(p []byte) error {
	if len(p) > message.MaxPropertiesSize {
		return invalid("message: its tag, keys and properties take %d bytes and the limit is %d; move some to the body", len(p), message.MaxPropertiesSize)
	}
	return nil
}

func (o *outgoing) setBody(body []byte) {
	o.body = body
	if c := o.client; c.compression != NoCompression && len(body) >= c.compressFrom {
		var flags int32
		if o.scratch, flags = c.codecs.deflate(o.scratch, body, c.compression); flags != 0 {
			o.body, o.sysFlag = o.scratch, o.sysFlag|flags
		}
	}
}

func (o *outgoing) encode(dst []byte, h wire.Header, signer *wire.Signer) []byte {
	h.Code = o.code
	e := signer.Begin(dst, h)
	e.Text("a", o.client.wireGroup)
	e.Text("b", o.topic)
	e.Text("c", templateTopic)
	e.Int("d", templateQueues)
	e.Int("e", int64(o.queue.ID))
	e.Int("f", int64(o.sysFlag))
	e.Int("g", o.start.UnixMilli())
	e.Int("h", int64(o.message.Flag))
	e.Bytes("i", o.properties)
	if o.retries != 0 || o.maxRetries != 0 {
		e.Int("j", int64(o.retries))
		e.Int("l", int64(o.maxRetries))
	}
	if o.code == wire.SendBatchMessage {
		e.Text("m", "true")
	}
	e.Text("n", o.queue.Broker)
	return e.End(o.body)
}

func (o *outgoing) finish(reply *wire.Frame, err error) {
	if reply != nil {
		err = o.readReceipt(reply)
	}
	switch o.err = err; {
	case o.awaited:
		o.done <- struct{}{}
	case err == nil:
		o.client.complete(o)
	default:
		o.client.continueAsync(o)
	}
}

func (o *outgoing) readReceipt(reply *wire.Frame) error {
	if err := refusal(reply); reply.Code == wire.SystemError {
		return inDoubt(err) // It stands for any exception, also one after the message was stored.
	} else if err != nil {
		return err
	}
	args := reply.Args()
	o.receipt = Receipt{Queue: o.queue, OffsetID: args.Text("msgId"), Offset: args.Int64("queueOffset")}
	o.receipt.Queue.ID = int(args.Int32("queueId")) // A merged resend lies where its first attempt went.
	if err := args.Err(); err != nil {
		return inDoubt(err)
	}
	if o.message.isTimed() {
		o.receipt.RecallHandle = string(reply.Field("recallHandle"))
	}
	if o.client.tracer != nil {
		o.region = traceRegion(reply.Field(propertyRegion), reply.Field(propertyTraceOn))
	}
	return nil
}

// result ends the send, and tells the hooks.
func (o *outgoing) result() (Receipt, error) {
	if o.err != nil {
		if o.receipt = (Receipt{}); o.doubt && !errors.Is(o.err, ErrInDoubt) {
			o.err = fmt.Errorf("%w after an earlier attempt: %w", ErrInDoubt, o.err)
		}
		o.err = fmt.Errorf("send to %.127q: %w", o.message.Topic, o.err)
	}
	o.receipt.ID = o.message.ID
	if o.hookCtx != nil && len(o.client.hooks) > 0 {
		o.client.hooks.afterSend(o.hookCtx, o.event(&o.message, o.receipt))
	}
	return o.receipt, o.err
}

func (o *outgoing) event(m *Message, r Receipt) SendEvent {
	e := SendEvent{Message: m, Receipt: r, Half: o.sysFlag&message.FlagHalf != 0, Start: o.start, Attempts: o.attempts, Err: o.err, region: o.region}
	if o.conn != nil {
		e.Address = o.conn.address
	}
	return e
}
