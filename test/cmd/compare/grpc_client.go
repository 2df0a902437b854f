//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	grpcGroup = "compare"
	// grpcPoll is above the least that RocketMQ takes.
	grpcPoll = 10 * time.Second
	// grpcWindow is the Java client's. A fixed one also spares the pings that would size it.
	grpcWindow = 1 << 20
)

var (
	groupResource = &pb.Resource{Name: grpcGroup}
	everyTag      = &pb.FilterExpression{Type: pb.FilterType_TAG, Expression: "*"}
)

// grpcClient is one connection, which makes the calls that a stock client does, in clear text.
type grpcClient struct {
	conn  *grpc.ClientConn
	id    metadata.MD
	topic *pb.Resource
}

// dialGRPC tells the broker of a producer or a simple consumer, which lasts until ctx ends.
func dialGRPC(ctx context.Context, address, topic string, kind pb.ClientType) (*grpcClient, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(grpcWindow), grpc.WithStaticConnWindowSize(grpcWindow))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	c := &grpcClient{conn: conn, topic: &pb.Resource{Name: topic}, id: metadata.Pairs(
		"x-mq-client-id", fmt.Sprintf("compare@%016x", rand.Uint64()), "x-mq-language", "JAVA", "x-mq-protocol", "v2", "x-mq-client-version", "5.2.0")}

	settings := &pb.Settings{ClientType: &kind, RequestTimeout: durationpb.New(3 * time.Second), UserAgent: &pb.UA{Language: pb.Language_JAVA, Version: "5.2.0"}}
	settings.PubSub = &pb.Settings_Publishing{Publishing: &pb.Publishing{Topics: []*pb.Resource{c.topic}}}
	if kind != pb.ClientType_PRODUCER {
		settings.PubSub = &pb.Settings_Subscription{Subscription: &pb.Subscription{
			Group: groupResource, Subscriptions: []*pb.SubscriptionEntry{{Topic: c.topic, Expression: everyTag}},
		}}
	}
	stream, err := conn.NewStream(c.identify(ctx), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, pb.Path("Telemetry"), grpc.WaitForReady(true))
	if err != nil {
		return nil, err
	}
	var reply pb.TelemetryCommand
	if err := stream.SendMsg(&pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: settings}}); err != nil {
		return nil, err
	}
	if err := stream.RecvMsg(&reply); err != nil {
		return nil, err
	}
	return c, outcome(reply.Status)
}

func (c *grpcClient) identify(ctx context.Context) context.Context {
	return metadata.NewOutgoingContext(ctx, c.id)
}

// refusedError is a call that the broker has answered with another status than OK.
type refusedError struct{ *pb.Status }

func (e refusedError) Error() string {
	return fmt.Sprintf("status %d: %s", e.GetCode(), e.GetMessage())
}

func outcome(status *pb.Status) error {
	if status.GetCode() != pb.Code_OK {
		return refusedError{status}
	}
	return nil
}

// send gives the message an id, a key and a tag.
func (c *grpcClient) send(ctx context.Context, body []byte) error {
	id := fmt.Sprintf("01%016X%016X", rand.Uint64(), rand.Uint64())
	request := &pb.SendMessageRequest{Messages: []*pb.Message{{Topic: c.topic, Body: body, SystemProperties: &pb.SystemProperties{
		MessageId: id, Keys: []string{id[18:]}, Tag: new("tag"), MessageType: pb.MessageType_NORMAL, BodyEncoding: pb.Encoding_IDENTITY,
		BornTimestamp: timestamppb.Now(), BornHost: "compare",
	}}}}
	var reply pb.SendMessageResponse
	if err := c.conn.Invoke(c.identify(ctx), pb.Path("SendMessage"), request, &reply); err != nil {
		return err
	}
	return outcome(reply.Status)
}

func (c *grpcClient) receive(ctx context.Context, count int32) (messages []*pb.Message, err error) {
	ctx, cancel := context.WithTimeout(c.identify(ctx), 2*grpcPoll)
	defer cancel()
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, pb.Path("ReceiveMessage"))
	if err != nil {
		return nil, err
	}
	err = stream.SendMsg(&pb.ReceiveMessageRequest{
		Group: groupResource, MessageQueue: &pb.MessageQueue{Topic: c.topic, Broker: &pb.Broker{Name: harness.BrokerName}}, FilterExpression: everyTag,
		BatchSize: count, InvisibleDuration: durationpb.New(time.Hour), LongPollingTimeout: durationpb.New(grpcPoll),
	})
	var status *pb.Status
	for err == nil {
		var item pb.ReceiveMessageResponse
		if err = stream.RecvMsg(&item); item.GetMessage() != nil {
			messages = append(messages, item.GetMessage())
		} else if item.GetStatus() != nil {
			status = item.GetStatus()
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case status.GetCode() == pb.Code_MESSAGE_NOT_FOUND:
		return nil, nil
	}
	return messages, outcome(status)
}

// ack takes one message, as all stock clients do.
func (c *grpcClient) ack(ctx context.Context, m *pb.Message) error {
	request := &pb.AckMessageRequest{Group: groupResource, Topic: c.topic, Entries: []*pb.AckMessageEntry{
		{MessageId: m.SystemProperties.GetMessageId(), ReceiptHandle: m.SystemProperties.GetReceiptHandle()},
	}}
	var reply pb.AckMessageResponse
	if err := c.conn.Invoke(c.identify(ctx), pb.Path("AckMessage"), request, &reply); err != nil {
		return err
	}
	return outcome(reply.Status)
}
