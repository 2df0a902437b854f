package grpcapi

import (
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func (c *call) send(r *pb.SendMessageRequest) (err error) {
	// The topic stands in for a producer group, which this API lacks.
	a := &attempt{ctx: c.ctx, Send: broker.Send{From: c.client, Caller: c.caller, Group: c.topic, Topic: c.topic, MaxRetries: broker.UnstatedRetries}}
	if a.Messages, err = c.appendInbound(a.only[:0], r.Messages); err != nil {
		return err
	}
	first := r.Messages[0].SystemProperties
	owner, queue, err := c.placeOf(first.GetMessageGroup())
	if err != nil {
		return err
	}
	if owner != c.Broker.Name() {
		return c.passOn(owner, "SendMessage", r, new(pb.SendMessageResponse))
	}
	a.Queue = queue
	c.client.identified.Do(func() { c.Broker.IdentifyProducer(c.client, c.client.origin.ClientID) })
	if err := c.store(first.MessageId, a); err != nil {
		return err
	}
	return c.reply(c.sendReply(r, a))
}

// appendInbound converts a request's messages, and counts them as bytes in flight.
func (c *call) appendInbound(messages []message.Message, sent []*pb.Message) ([]message.Message, error) {
	messageGroup, now := sent[0].SystemProperties.GetMessageGroup(), time.UnixMilli(c.Broker.Now())
	var size, bodies int
	for _, in := range sent {
		if in.SystemProperties.GetBodyEncoding() == pb.Encoding_GZIP { // It may grow a thousandfold.
			if err := c.occupy(maxSendSize); err != nil {
				return nil, err
			}
		}
		m, err := inbound(in, now)
		if err != nil {
			return nil, err
		}
		if in.SystemProperties.GetMessageGroup() != messageGroup {
			return nil, refuse(pb.Code_ILLEGAL_MESSAGE_GROUP, "a request's messages go to one queue, so they must have one message group; send them one by one")
		}
		if size, bodies = size+len(m.Body)+len(m.Properties), bodies+len(m.Body); bodies > broker.MaxBodySize {
			return nil, refuse(pb.Code_MESSAGE_BODY_TOO_LARGE, "the request's bodies have over %d bytes (4 MiB) together; send them one by one", broker.MaxBodySize)
		}
		m.BornHost = c.conn.remote
		messages = append(messages, m)
	}
	return messages, c.occupy(size)
}

// store tells the broker of a send that its client gives up, before the retry can get there.
func (c *call) store(id string, a *attempt) error {
	earlier := c.client.sends.begin(id, a)
	defer c.client.sends.end(id, a)
	if earlier != nil && earlier.ctx.Err() != nil {
		earlier.ended.Wait()
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	commit, err := c.Broker.Send(&a.Send, &a.receipt)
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
		c.Broker.Abandon(&a.Send, &a.receipt)
	}
	return err
}

func (c *call) sendReply(r *pb.SendMessageRequest, a *attempt) *pb.SendMessageResponse {
	reply := &pb.SendMessageResponse{Status: statusOK, Entries: make([]*pb.SendResultEntry, len(r.Messages))}
	for i, m := range r.Messages {
		reply.Entries[i] = &pb.SendResultEntry{Status: statusOK, MessageId: m.SystemProperties.MessageId, Offset: a.receipt.FirstOffset + int64(i)}
	}
	// A message that is held back comes alone.
	switch only := reply.Entries[0]; {
	case a.Messages[0].SysFlag&message.FlagHalf != 0:
		only.TransactionId = transactionID(a.receipt.Positions[0])
	case a.receipt.Due != 0:
		handle := wire.RecallHandle{Topic: c.topic, Broker: c.Broker.Name(), Due: a.receipt.Due, UniqueID: only.MessageId}
		if len(a.receipt.UniqueID) > 0 {
			handle.UniqueID = string(a.receipt.UniqueID)
		}
		only.RecallHandle = handle.String()
	}
	return reply
}
