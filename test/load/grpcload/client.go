// Package grpcload loads a broker with the calls that RocketMQ's gRPC clients make.
package grpcload

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load"
)

const (
	// poll is above the least that RocketMQ takes.
	poll = 10 * time.Second
	// clientVersion is the Java client's that is imitated.
	clientVersion = "5.2.0"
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
	conn         *conn
	headers      []hpack.HeaderField
	topic, group *pb.Resource
	filter       *pb.FilterExpression

	unwatch func() bool // Stops waiting for the end of its context.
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
	socket, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &Client{
		headers: t.headers(), topic: &pb.Resource{Name: t.Topic}, group: &pb.Resource{Name: t.Group()},
		filter:  &pb.FilterExpression{Type: pb.FilterType_TAG, Expression: cmp.Or(t.Tag, "*")},
		unwatch: context.AfterFunc(ctx, func() { socket.Close() }),
	}
	if c.conn, err = newConn(socket); err == nil {
		err = c.introduce(ctx, kind)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("state the settings: %w", err)
	}
	return c, nil
}

func (t Target) connect(ctx context.Context) (net.Conn, error) {
	if t.TLS == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", t.Address)
	}
	secure := tls.Dialer{Config: t.TLS.Clone()}
	secure.Config.NextProtos = []string{http2.NextProtoTLS}
	return secure.DialContext(ctx, "tcp", t.Address)
}

func (c *Client) introduce(ctx context.Context, kind pb.ClientType) error {
	settings := &pb.Settings{ClientType: &kind, RequestTimeout: durationpb.New(3 * time.Second), UserAgent: &pb.UA{Language: pb.Language_JAVA, Version: clientVersion}}
	settings.PubSub = &pb.Settings_Publishing{Publishing: &pb.Publishing{Topics: []*pb.Resource{c.topic}}}
	if kind != pb.ClientType_PRODUCER {
		settings.PubSub = &pb.Settings_Subscription{Subscription: &pb.Subscription{
			Group: c.group, Subscriptions: []*pb.SubscriptionEntry{{Topic: c.topic, Expression: c.filter}},
		}}
	}
	return c.call(ctx, "Telemetry", &pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: settings}}, new(pb.TelemetryCommand))
}

// Close drops the connection.
func (c *Client) Close() error {
	c.unwatch()
	return c.conn.socket.Close()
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
	request := &pb.ReceiveMessageRequest{
		Group: c.group, MessageQueue: &pb.MessageQueue{Topic: c.topic, Broker: &pb.Broker{Name: harness.BrokerName}}, FilterExpression: c.filter,
		BatchSize: count, InvisibleDuration: durationpb.New(invisible), LongPollingTimeout: durationpb.New(poll),
	}
	var status *pb.Status
	err = c.exchange(ctx, "ReceiveMessage", request, func(data []byte) error {
		var item pb.ReceiveMessageResponse
		err := proto.Unmarshal(data, &item)
		if m := item.GetMessage(); m != nil {
			messages = append(messages, m)
		}
		status = cmp.Or(item.GetStatus(), status)
		return err
	})
	if err != nil || status.GetCode() == pb.Code_MESSAGE_NOT_FOUND {
		return nil, err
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
