package client

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/zlib"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// requests are the calls of Request that wait, by correlation id.
type requests struct{ waiting sync.Map }

func (r *requests) any() bool {
	for range r.waiting.Range {
		return true
	}
	return false
}

// Request sends m and waits for a consumer's [Client.Reply], until ctx's deadline
// or, without one, for the send timeout. If no reply comes, the error matches
// [ErrInDoubt], as the request may still be handled.
func (c *Client) Request(ctx context.Context, m Message) (*Delivery, error) {
	o := c.newOutgoing(m)
	defer o.release()
	ctx, cancel := c.bounded(ctx, o.start)
	defer cancel()
	deadline, _ := ctx.Deadline()
	correlation, reply := c.ids.next(o.start), make(chan *Delivery, 1)
	c.requests.waiting.Store(correlation, reply)
	defer c.requests.waiting.Delete(correlation)

	o.properties = appendProperty(o.properties, propertyCorrelation, correlation)
	o.properties = appendProperty(o.properties, propertyReplyTo, c.id)
	o.properties = appendProperty(o.properties, propertyTTL, strconv.FormatInt(deadline.Sub(o.start).Milliseconds(), 10))
	if _, err := o.send(ctx); err != nil {
		return nil, err
	}
	// Stock clients reply through any broker. One that cannot be reached fails them, not us.
	for _, b := range c.routes.inUse() {
		_, _ = b.master.connect()
	}
	select {
	case d := <-reply:
		return d, d.Err
	case <-ctx.Done():
		return nil, inDoubt(fmt.Errorf("no reply from a consumer of %q: %w", m.Topic, context.Cause(ctx)))
	case <-c.ctx.Done():
		return nil, inDoubt(ErrClosed)
	}
}

// IsRequest reports whether the sender waits for a [Client.Reply].
func (d *Delivery) IsRequest() bool {
	return d.properties.Get(propertyCorrelation) != nil && d.properties.Get(propertyReplyTo) != nil
}

// Reply answers a request, and returns once the requester has the answer. The
// topic and ordering key of m are ignored, and it cannot be timed.
func (c *Client) Reply(ctx context.Context, request *Delivery, m Message) error {
	cluster := request.Property(propertyCluster)
	if !request.IsRequest() || cluster == "" || m.isTimed() {
		return invalid("reply: it must answer a message that was sent as a request, and cannot be timed")
	}
	m.Topic, m.OrderingKey = cluster+"_REPLY_TOPIC", ""
	if err := checkName("reply topic", m.Topic); err != nil {
		return err
	}
	o := c.newOutgoing(m)
	defer o.release()
	// The requester is surely connected to the broker that took its request.
	o.code, o.topic, o.pinned, o.queue = wire.SendReplyV2, m.Topic, true, Queue{m.Topic, request.Queue.Broker, 0}
	o.properties = appendProperty(o.properties, propertyType, "reply")
	for _, name := range [...]string{propertyCorrelation, propertyReplyTo, propertyTTL} {
		o.properties = appendProperty(o.properties, name, request.Property(name))
	}
	_, err := o.send(ctx)
	return err
}

func (c *Client) takeReply(from *conn, push *wire.Frame) {
	args := push.Args()
	m := message.Message{
		Body: push.Body, Properties: push.Field("properties"),
		Flag: args.OptionalInt32("flag"), SysFlag: args.OptionalInt32("sysFlag"), BornTime: args.OptionalInt64("bornTimestamp"),
	}
	reply, found := c.requests.waiting.LoadAndDelete(string(m.Properties.Get(propertyCorrelation)))
	if !found {
		from.answer(push.Header, wire.Success, "")
		return
	}
	m.BornHost, _ = netip.ParseAddrPort(string(push.Field("bornHost"))) // It is only informative.
	d := c.decodeContent(&m, Queue{Topic: string(push.Field("topic")), Broker: from.peer.name})
	d.StoredAt = time.UnixMilli(args.OptionalInt64("storeTimestamp"))
	// Apache's Go client marks a large reply as compressed, and sends it as it is.
	if errors.Is(d.Err, zlib.ErrHeader) {
		d.Err = nil
	}
	ack := &acknowledgement{push.Header, d, reply.(chan *Delivery)}
	if _, err := from.start(ack, patience{limit: overdueAfter, stall: overdueAfter, oneWay: true}); err != nil {
		ack.finish(nil, err)
	}
}

// acknowledgement hands a reply over once the broker has been told that it came.
// A requester that closed its client before that would fail the replier.
type acknowledgement struct {
	push  wire.Header
	reply *Delivery
	to    chan<- *Delivery
}

func (a *acknowledgement) encode(dst []byte, _ wire.Header, _ *wire.Signer) []byte {
	e := wire.Begin(dst, a.push.Reply(wire.Success, ""))
	return e.End(nil)
}

func (a *acknowledgement) finish(*wire.Frame, error) { a.to <- a.reply }
