package grpcapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

const anyQueue = -1

// flight is a send that has not been answered.
type flight struct {
	ctx    context.Context
	landed sync.WaitGroup

	broker.Send
	receipt broker.Receipt
	only    [1]message.Message
}

func (c *call) send(r *pb.SendMessageRequest) error {
	// The topic stands in for a producer group, which this API lacks.
	f := &flight{ctx: c.ctx, Send: broker.Send{From: c.client, Caller: c.caller, Group: c.topic, Topic: c.topic, MaxRetries: broker.UnstatedRetries}}
	f.Messages = f.only[:0]
	first, now := r.Messages[0].SystemProperties, time.UnixMilli(c.Broker.Now())
	var size, bodies int
	for _, in := range r.Messages {
		if in.SystemProperties.GetBodyEncoding() == pb.Encoding_GZIP { // It may grow a thousandfold.
			if err := c.occupy(maxSendSize); err != nil {
				return err
			}
		}
		m, err := inbound(in, now)
		if err != nil {
			return err
		}
		if in.SystemProperties.GetMessageGroup() != first.GetMessageGroup() {
			return refuse(pb.Code_ILLEGAL_MESSAGE_GROUP, "a request's messages go to one queue, so they must have one message group; send them one by one")
		}
		if size, bodies = size+len(m.Body)+len(m.Properties), bodies+len(m.Body); bodies > broker.MaxBodySize {
			return refuse(pb.Code_MESSAGE_BODY_TOO_LARGE, "the request's bodies have over %d bytes (4 MiB) together; send them one by one", broker.MaxBodySize)
		}
		m.BornHost = c.conn.remote
		f.Messages = append(f.Messages, m)
	}
	if err := c.occupy(size); err != nil {
		return err
	}

	owner, queue, err := c.placeOf(first.GetMessageGroup())
	if err != nil {
		return err
	}
	if owner != c.Broker.Name() {
		return c.passOn(owner, "SendMessage", r, new(pb.SendMessageResponse))
	}
	f.Queue = queue
	c.client.identified.Do(func() { c.Broker.IdentifyProducer(c.client, c.client.origin.ClientID) })
	if err := c.store(first.MessageId, f); err != nil {
		return err
	}
	return c.reply(c.sendReply(r, f))
}

// placeOf chooses the broker group and queue, since the clients' own hashes disagree.
// A message group gets the queue that classic Java's SelectMessageQueueByHash gives it.
func (c *call) placeOf(messageGroup string) (owner string, queue int32, err error) {
	if messageGroup == "" {
		return c.Broker.Name(), anyQueue, nil
	}
	topic, err := c.Broker.Route(c.topic)
	if err != nil {
		return "", 0, err
	}
	among := func(queues int32) int32 {
		at := wire.JavaHash(messageGroup) % queues
		return max(at, -at)
	}
	layout, total := map[string]int32(nil), int32(0)
	if topic.Order.Layout != "" {
		layout = broker.ParseLayout(topic.Order.Layout)
	}
	for _, queues := range layout {
		total += queues
	}
	if total == 0 && topic.WriteQueues == 0 {
		return c.Broker.Name(), anyQueue, nil // The broker says why it takes none.
	}
	if total == 0 {
		return c.Broker.Name(), among(topic.WriteQueues), nil
	}
	queue = among(total)
	for _, owner = range slices.Sorted(maps.Keys(layout)) {
		if queue < layout[owner] {
			break
		}
		queue -= layout[owner]
	}
	return owner, queue, nil
}

// store tells the broker of a send that its client gives up, before the retry can get there.
func (c *call) store(id string, f *flight) error {
	earlier := c.client.takeOff(id, f)
	defer c.client.land(id, f)
	if earlier != nil && earlier.ctx.Err() != nil {
		earlier.landed.Wait()
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	commit, err := c.Broker.Send(&f.Send, &f.receipt)
	if err != nil {
		return err
	}
	outcome := make(chan error, 1)
	commit.Then(func(err error) { outcome <- err })
	select {
	case err = <-outcome:
	case <-c.ctx.Done():
	}
	if err != nil {
		return fmt.Errorf("%w: the message may be stored or not; a retry with its id is stored once: %w", broker.ErrUnavailable, err)
	}
	if err = c.ctx.Err(); err != nil {
		c.Broker.Abandon(&f.Send, &f.receipt)
	}
	return err
}

func (c *client) takeOff(id string, f *flight) (earlier *flight) {
	f.landed.Add(1)
	c.flightsMu.Lock()
	defer c.flightsMu.Unlock()
	if c.flights == nil {
		c.flights = map[string]*flight{}
	}
	earlier, c.flights[id] = c.flights[id], f
	return earlier
}

func (c *client) land(id string, f *flight) {
	defer f.landed.Done()
	c.flightsMu.Lock()
	defer c.flightsMu.Unlock()
	if c.flights[id] == f {
		delete(c.flights, id)
	}
}

func (c *call) sendReply(r *pb.SendMessageRequest, f *flight) *pb.SendMessageResponse {
	reply := &pb.SendMessageResponse{Status: statusOK, Entries: make([]*pb.SendResultEntry, len(r.Messages))}
	for i, m := range r.Messages {
		reply.Entries[i] = &pb.SendResultEntry{Status: statusOK, MessageId: m.SystemProperties.MessageId, Offset: f.receipt.FirstOffset + int64(i)}
	}
	// A message that is held back comes alone.
	switch only := reply.Entries[0]; {
	case f.Messages[0].SysFlag&message.FlagHalf != 0:
		only.TransactionId = transactionID(f.receipt.Positions[0])
	case f.receipt.Due != 0:
		handle := wire.RecallHandle{Topic: c.topic, Broker: c.Broker.Name(), Due: f.receipt.Due, UniqueID: only.MessageId}
		if len(f.receipt.UniqueID) > 0 {
			handle.UniqueID = string(f.receipt.UniqueID)
		}
		only.RecallHandle = handle.String()
	}
	return reply
}
