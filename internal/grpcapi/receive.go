package grpcapi

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

const (
	usualPoll, longestPoll = 20 * time.Second, 2 * time.Minute
	// replyTime is kept from a poll, so that its answer comes before the client's deadline.
	replyTime        = time.Second
	maxAttemptIDSize = 128
)

var (
	received        = &pb.ReceiveMessageResponse{Content: &pb.ReceiveMessageResponse_Status{Status: statusOK}}
	errNothingToGet = refuse(pb.Code_MESSAGE_NOT_FOUND, "no new message")
)

func (c *call) receive(r *pb.ReceiveMessageRequest) error {
	ask, err := c.decodeReceive(r)
	if err != nil {
		return err
	}
	r.MessageQueue = &pb.MessageQueue{Topic: r.MessageQueue.Topic} // The rest may be large, and a poll is long.
	ctx, end, err := c.beginLong(auth.OnGroup(auth.Subscribe, c.group), auth.OnTopic(auth.Subscribe, c.topic))
	if err != nil {
		return err
	}
	defer end()
	deliveries, err := c.Broker.Dispatcher().Receive(ctx, ask)
	if len(deliveries) == 0 {
		return cmp.Or(context.Cause(ctx), err, errNothingToGet)
	}
	// A client takes nothing from a stream that does not end well.
	if err = errors.Join(c.ctx.Err(), c.deliver(r.MessageQueue.Topic, deliveries)); err != nil {
		c.Broker.Dispatcher().Undeliver(ask, deliveries)
	}
	return err
}

func (c *call) decodeReceive(r *pb.ReceiveMessageRequest) (ask *dispatch.Receive, err error) {
	ask = &dispatch.Receive{
		Group: c.group, Topic: c.topic, Origin: c.client.origin, Host: c.conn.host,
		Max: int(r.BatchSize), Renew: r.AutoRenew, AttemptID: r.GetAttemptId(), Wait: pollTime(c.ctx, r.LongPollingTimeout),
	}
	if r.BatchSize <= 0 || len(ask.AttemptID) > maxAttemptIDSize {
		return nil, refuse(pb.Code_BAD_REQUEST, "a receive needs a batch size of 1 or more, and an attempt id of up to %d bytes", maxAttemptIDSize)
	}
	if ask.Expression, err = expressionOf(r.FilterExpression); err != nil {
		return nil, err
	}
	if !r.AutoRenew {
		ask.Invisible, err = invisibleTime(r.InvisibleDuration, time.Millisecond)
		return ask, err
	}
	// A push consumer works through a FIFO batch in turn, and retries a failure for hours.
	// So one message group would hold up the others in its batch.
	if group, _ := c.Broker.PopRetryDelays(c.group); group.Ordered {
		ask.Max = 1
	}
	return ask, nil
}

func pollTime(ctx context.Context, asked *durationpb.Duration) time.Duration {
	wait := usualPoll
	deadline, hasDeadline := ctx.Deadline()
	if asked != nil {
		wait = asked.AsDuration()
	} else if hasDeadline {
		wait = longestPoll
	}
	if hasDeadline {
		left := time.Until(deadline)
		wait = min(wait, left-min(replyTime, left/2))
	}
	return max(min(wait, longestPoll), 0)
}

func expressionOf(e *pb.FilterExpression) (filter.Expression, error) {
	switch e.GetType() {
	case pb.FilterType_TAG, pb.FilterType_FILTER_TYPE_UNSPECIFIED:
		return filter.Expression{Language: filter.Tags, Text: cmp.Or(e.GetExpression(), "*")}, nil
	case pb.FilterType_SQL:
		return filter.Expression{Language: filter.SQL, Text: e.Expression}, nil
	}
	return filter.Expression{}, refuse(pb.Code_ILLEGAL_FILTER_EXPRESSION, "filters of type %d are not supported; use TAG or SQL", e.Type)
}

func invisibleTime(asked *durationpb.Duration, least time.Duration) (time.Duration, error) {
	d := asked.AsDuration()
	if d < least || d > dispatch.MaxInvisible {
		return 0, refuse(pb.Code_ILLEGAL_INVISIBLE_TIME, "the invisible time is %v, and must be from %v to %v", d, least, dispatch.MaxInvisible)
	}
	return d, nil
}

func (c *call) recipientOf(topic *pb.Resource) *recipient {
	return &recipient{topic: topic, namespace: c.namespaceOf(topic), host: c.conn.host, hostName: c.conn.hostName}
}

func (c *call) deliver(topic *pb.Resource, deliveries []dispatch.Delivery) error {
	if err := c.reply(received); err != nil {
		return err
	}
	r, item := c.recipientOf(topic), new(pb.ReceiveMessageResponse_Message)
	reply := &pb.ReceiveMessageResponse{Content: item}
	var stored int
	for _, d := range deliveries {
		stored += len(d.Message)
	}
	for _, d := range deliveries {
		item.Message = r.outbound(d.Message, d.Receipt.String(), d.Attempt)
		if err := c.occupy(stored + len(item.Message.Body)); err != nil {
			return err
		}
		if err := c.reply(reply); err != nil {
			return err
		}
	}
	reply.Content = &pb.ReceiveMessageResponse_DeliveryTimestamp{DeliveryTimestamp: timestamppb.Now()}
	return c.reply(reply)
}
