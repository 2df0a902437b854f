// Package grpcload loads a broker with the calls that RocketMQ's gRPC clients make.
package grpcload

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load"
)

const (
	// poll is above the least that RocketMQ takes.
	poll = 10 * time.Second
	// window is the Java client's. A fixed one also spares the pings that would size it.
	window = 1 << 20
	// FullBatch is the most messages that a receive may ask for.
	FullBatch = 32
)

// Target is a topic, and the way to it.
type Target struct {
	Address, Topic string
	Tag            string // What consumers want; everything if empty.

	AccessKey, SecretKey string
	TLS                  *tls.Config
}

// Group is that of the topic's consumers.
func (t Target) Group() string { return t.Topic + "-grpc" }

// Client is one connection.
type Client struct {
	conn         *grpc.ClientConn
	headers      metadata.MD
	topic, group *pb.Resource
	filter       *pb.FilterExpression
}

// Producer connects as one, for as long as ctx lasts.
func (t Target) Producer(ctx context.Context) (*Client, error) {
	return t.dial(ctx, pb.ClientType_PRODUCER)
}

// Consumer connects as a simple consumer, for as long as ctx lasts.
func (t Target) Consumer(ctx context.Context) (*Client, error) {
	return t.dial(ctx, pb.ClientType_SIMPLE_CONSUMER)
}

func (t Target) dial(ctx context.Context, kind pb.ClientType) (*Client, error) {
	security := insecure.NewCredentials()
	if t.TLS != nil {
		security = credentials.NewTLS(t.TLS)
	}
	conn, err := grpc.NewClient("passthrough:///"+t.Address, grpc.WithTransportCredentials(security), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(wire.MaxFrameSize)))
	if err != nil {
		return nil, err
	}
	c := &Client{
		conn: conn, headers: t.headers(), topic: &pb.Resource{Name: t.Topic}, group: &pb.Resource{Name: t.Group()},
		filter: &pb.FilterExpression{Type: pb.FilterType_TAG, Expression: cmp.Or(t.Tag, "*")},
	}
	if err := c.introduce(ctx, kind); err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (t Target) headers() metadata.MD {
	headers := metadata.Pairs("x-mq-client-id", "load@"+load.Key(), "x-mq-language", "JAVA", "x-mq-protocol", "v2", "x-mq-client-version", "5.2.0")
	if t.AccessKey != "" {
		date, mac := time.Now().UTC().Format("20060102T150405Z"), hmac.New(sha1.New, []byte(t.SecretKey))
		mac.Write([]byte(date))
		headers.Set("x-mq-date-time", date)
		headers.Set("authorization", fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%X", t.AccessKey, mac.Sum(nil)))
	}
	return headers
}

func (c *Client) introduce(ctx context.Context, kind pb.ClientType) error {
	settings := &pb.Settings{ClientType: &kind, RequestTimeout: durationpb.New(3 * time.Second), UserAgent: &pb.UA{Language: pb.Language_JAVA, Version: "5.2.0"}}
	settings.PubSub = &pb.Settings_Publishing{Publishing: &pb.Publishing{Topics: []*pb.Resource{c.topic}}}
	if kind != pb.ClientType_PRODUCER {
		settings.PubSub = &pb.Settings_Subscription{Subscription: &pb.Subscription{
			Group: c.group, Subscriptions: []*pb.SubscriptionEntry{{Topic: c.topic, Expression: c.filter}},
		}}
	}
	stream, err := c.conn.NewStream(c.identify(ctx), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, pb.Path("Telemetry"))
	if err != nil {
		return err
	}
	var reply pb.TelemetryCommand
	if err := stream.SendMsg(&pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: settings}}); err != nil {
		return err
	}
	if err := stream.RecvMsg(&reply); err != nil {
		return err
	}
	return outcome(reply.Status)
}

// Close drops the connection.
func (c *Client) Close() error { return c.conn.Close() }

func (c *Client) identify(ctx context.Context) context.Context {
	return metadata.NewOutgoingContext(ctx, c.headers)
}

func (c *Client) call(ctx context.Context, method string, request any, reply interface{ GetStatus() *pb.Status }) error {
	if err := c.conn.Invoke(c.identify(ctx), pb.Path(method), request, reply); err != nil {
		return err
	}
	return outcome(reply.GetStatus())
}

func outcome(status *pb.Status) error {
	if status.GetCode() != pb.Code_OK {
		return load.Refusal{Code: int(status.GetCode()), Remark: status.GetMessage()}
	}
	return nil
}

// Kind makes a message another than an ordinary one. It may be nil.
type Kind func(*pb.SystemProperties)

// Timed messages are due that long after their send.
func Timed(ahead time.Duration) Kind {
	return func(p *pb.SystemProperties) {
		p.MessageType, p.DeliveryTimestamp = pb.MessageType_DELAY, timestamppb.New(time.Now().Add(ahead))
	}
}

// Ordered messages each belong to one of that many message groups.
func Ordered(groups int) Kind {
	return func(p *pb.SystemProperties) {
		p.MessageType, p.MessageGroup = pb.MessageType_FIFO, new(strconv.Itoa(rand.IntN(groups)))
	}
}

// Transactional messages are committed as soon as they are stored.
func Transactional(p *pb.SystemProperties) { p.MessageType = pb.MessageType_TRANSACTION }

// Send gives each of count messages an id, a key and a tag.
func (c *Client) Send(ctx context.Context, body []byte, count int, kind Kind) error {
	request := &pb.SendMessageRequest{Messages: make([]*pb.Message, count)}
	for i := range count {
		key := load.Key()
		properties := &pb.SystemProperties{
			MessageId: "01" + strings.ToUpper(load.Key()+key), Keys: []string{key}, Tag: new("tag"), MessageType: pb.MessageType_NORMAL,
			BodyEncoding: pb.Encoding_IDENTITY, BornTimestamp: timestamppb.Now(), BornHost: "load",
		}
		if kind != nil {
			kind(properties)
		}
		request.Messages[i] = &pb.Message{Topic: c.topic, Body: body, SystemProperties: properties}
	}
	var reply pb.SendMessageResponse
	err := c.call(ctx, "SendMessage", request, &reply)
	if err != nil || request.Messages[0].SystemProperties.MessageType != pb.MessageType_TRANSACTION {
		return err
	}
	for _, half := range reply.Entries {
		commit := &pb.EndTransactionRequest{Topic: c.topic, MessageId: half.MessageId, TransactionId: half.TransactionId, Resolution: pb.TransactionResolution_COMMIT}
		err = errors.Join(err, c.call(ctx, "EndTransaction", commit, new(pb.EndTransactionResponse)))
	}
	return err
}

// Receive waits for up to count messages, which are then invisible for a while.
func (c *Client) Receive(ctx context.Context, count int32, invisible time.Duration) (messages []*pb.Message, err error) {
	ctx, cancel := context.WithTimeout(c.identify(ctx), 2*poll)
	defer cancel()
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, pb.Path("ReceiveMessage"))
	if err != nil {
		return nil, err
	}
	err = stream.SendMsg(&pb.ReceiveMessageRequest{
		Group: c.group, MessageQueue: &pb.MessageQueue{Topic: c.topic, Broker: &pb.Broker{Name: harness.BrokerName}}, FilterExpression: c.filter,
		BatchSize: count, InvisibleDuration: durationpb.New(invisible), LongPollingTimeout: durationpb.New(poll),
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

// Ack takes one message, as all stock clients do.
func (c *Client) Ack(ctx context.Context, m *pb.Message) error {
	return c.call(ctx, "AckMessage", &pb.AckMessageRequest{Group: c.group, Topic: c.topic, Entries: []*pb.AckMessageEntry{
		{MessageId: m.SystemProperties.GetMessageId(), ReceiptHandle: m.SystemProperties.GetReceiptHandle()},
	}}, new(pb.AckMessageResponse))
}

// Fail has the message come again after a delay.
func (c *Client) Fail(ctx context.Context, m *pb.Message, delay time.Duration) error {
	return c.call(ctx, "ChangeInvisibleDuration", &pb.ChangeInvisibleDurationRequest{
		Group: c.group, Topic: c.topic, InvisibleDuration: durationpb.New(delay),
		MessageId: m.SystemProperties.GetMessageId(), ReceiptHandle: m.SystemProperties.GetReceiptHandle(),
	}, new(pb.ChangeInvisibleDurationResponse))
}
