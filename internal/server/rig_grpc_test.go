package server_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// rpc is one gRPC client, on a connection of its own.
type rpc struct {
	*testing.T
	channel *grpc.ClientConn
	headers metadata.MD
}

var rpcNumbers atomic.Int64

func (r *rig) rpc() *rpc { return r.rpcAt(r.Server.Addresses().GRPC) }

func (r *rig) rpcAt(address netip.AddrPort, options ...grpc.DialOption) *rpc {
	r.Helper()
	channel, err := grpc.NewClient("passthrough:///"+address.String(), append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20), grpc.WaitForReady(true)),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return r.Network.Dial(address) }),
	}, options...)...)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { channel.Close() })
	return &rpc{r.T, channel, metadata.Pairs("x-mq-client-id", fmt.Sprint("client-", rpcNumbers.Add(1)))}
}

// with returns the client with other headers, on the same connection.
func (c *rpc) with(pairs ...string) *rpc {
	other := &rpc{c.T, c.channel, c.headers.Copy()}
	maps.Copy(other.headers, metadata.Pairs(pairs...))
	return other
}

func (c *rpc) signedBy(key, secret string) *rpc {
	return c.signedAt(time.Now().UTC().Format("20060102T150405Z"), key, secret)
}

func (c *rpc) signedAt(date, key, secret string) *rpc {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(date))
	return c.with("x-mq-date-time", date,
		"authorization", fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%X", key, mac.Sum(nil)))
}

func (c *rpc) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(c.Context(), c.headers), timeout)
	c.Cleanup(cancel)
	return ctx
}

func (c *rpc) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *rpc) open(method string, first proto.Message, timeout time.Duration) grpc.ClientStream {
	c.Helper()
	stream, err := c.channel.NewStream(c.within(timeout), &grpc.StreamDesc{ServerStreams: true, ClientStreams: method == "Telemetry"}, pb.Path(method))
	c.must(err)
	if err := stream.SendMsg(first); !errors.Is(err, io.EOF) { // A refusal need not wait for it.
		c.must(err)
	}
	return stream
}

// status returns that of any call's first reply.
func (c *rpc) status(method string, request proto.Message) *pb.Status {
	c.Helper()
	var reply pb.HeartbeatResponse
	c.must(c.open(method, request, time.Minute).RecvMsg(&reply))
	return reply.Status
}

func (c *rpc) is(got *pb.Status, want pb.Code, cause string) {
	c.Helper()
	if got.GetCode() != want || !strings.Contains(got.GetMessage(), cause) {
		c.Fatalf("got %v, want %v with %q", got, want, cause)
	}
}

func (c *rpc) call(method string, request proto.Message, reply interface{ GetStatus() *pb.Status }) {
	c.Helper()
	c.must(c.channel.Invoke(c.within(time.Minute), pb.Path(method), request, reply))
	c.is(reply.GetStatus(), pb.Code_OK, "")
}

func resource(name string) *pb.Resource { return &pb.Resource{Name: name} }

// letter is a send to the topic "orders", whose id is made from its body.
func letter(body string, changes ...func(*pb.SystemProperties)) *pb.SendMessageRequest {
	system := &pb.SystemProperties{MessageId: fmt.Sprintf("ID-%.20s", body), MessageType: pb.MessageType_NORMAL, BodyEncoding: pb.Encoding_IDENTITY}
	for _, change := range changes {
		change(system)
	}
	return &pb.SendMessageRequest{Messages: []*pb.Message{{Topic: resource("orders"), SystemProperties: system, Body: []byte(body)}}}
}

func (c *rpc) send(request *pb.SendMessageRequest) *pb.SendResultEntry {
	c.Helper()
	var reply pb.SendMessageResponse
	c.call("SendMessage", request, &reply)
	equal(c, "entries", len(reply.Entries), len(request.Messages))
	return reply.Entries[0]
}

// receiving is a simple consumer's request, in the group "billing".
func receiving(topic string) *pb.ReceiveMessageRequest {
	return &pb.ReceiveMessageRequest{
		Group: resource("billing"), MessageQueue: &pb.MessageQueue{Topic: resource(topic)}, BatchSize: 32,
		InvisibleDuration: durationpb.New(time.Hour), LongPollingTimeout: durationpb.New(time.Second),
	}
}

func (c *rpc) collect(stream grpc.ClientStream) (status *pb.Status, messages []*pb.Message) {
	c.Helper()
	for {
		var item pb.ReceiveMessageResponse
		err := stream.RecvMsg(&item)
		if errors.Is(err, io.EOF) {
			return status, messages
		}
		if c.must(err); item.GetStatus() != nil {
			status = item.GetStatus()
		} else if item.GetMessage() != nil {
			messages = append(messages, item.GetMessage())
		}
	}
}

func (c *rpc) receive(request *pb.ReceiveMessageRequest) []*pb.Message {
	c.Helper()
	status, messages := c.collect(c.open("ReceiveMessage", request, time.Minute))
	if len(messages) == 0 {
		c.is(status, pb.Code_MESSAGE_NOT_FOUND, "")
	} else {
		c.is(status, pb.Code_OK, "")
	}
	return messages
}

// drain receives until nothing comes.
func (c *rpc) drain(topic string) (all []*pb.Message) {
	c.Helper()
	for {
		batch := c.receive(receiving(topic))
		if all = append(all, batch...); len(batch) == 0 {
			return all
		}
	}
}

func subscribing(topic string, kind pb.ClientType) *pb.TelemetryCommand {
	return &pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: &pb.Settings{ClientType: &kind, PubSub: &pb.Settings_Subscription{
		Subscription: &pb.Subscription{Group: resource("billing"), Subscriptions: []*pb.SubscriptionEntry{{Topic: resource(topic)}}},
	}}}}
}

func publishing() *pb.TelemetryCommand {
	return &pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: &pb.Settings{
		ClientType: pb.ClientType_PRODUCER.Enum(), PubSub: &pb.Settings_Publishing{Publishing: &pb.Publishing{Topics: []*pb.Resource{resource("orders")}}},
	}}}
}

// settle states a client's settings, and returns its stream with the answer.
func (c *rpc) settle(command *pb.TelemetryCommand) (grpc.ClientStream, *pb.Settings) {
	c.Helper()
	stream := c.open("Telemetry", command, 100*time.Hour)
	answer := c.next(stream)
	c.is(answer.Status, pb.Code_OK, "")
	return stream, answer.GetSettings()
}

func (c *rpc) next(telemetry grpc.ClientStream) *pb.TelemetryCommand {
	c.Helper()
	command := new(pb.TelemetryCommand)
	c.must(telemetry.RecvMsg(command))
	return command
}

// subscribed makes the group "billing", so that it gets all that is sent from now on.
func (c *rpc) subscribed(topic string) *rpc {
	c.Helper()
	c.settle(subscribing(topic, pb.ClientType_SIMPLE_CONSUMER))
	return c
}

func acking(handles ...string) *pb.AckMessageRequest {
	request := &pb.AckMessageRequest{Group: resource("billing"), Topic: resource("orders")}
	for _, handle := range handles {
		request.Entries = append(request.Entries, &pb.AckMessageEntry{MessageId: "id", ReceiptHandle: handle})
	}
	return request
}

func changing(handle string, invisible time.Duration) *pb.ChangeInvisibleDurationRequest {
	return &pb.ChangeInvisibleDurationRequest{Group: resource("billing"), Topic: resource("orders"), ReceiptHandle: handle, InvisibleDuration: durationpb.New(invisible)}
}

func forwarding(handle string) *pb.ForwardMessageToDeadLetterQueueRequest {
	return &pb.ForwardMessageToDeadLetterQueueRequest{Group: resource("billing"), Topic: resource("orders"), ReceiptHandle: handle}
}

func handleOf(m *pb.Message) string { return m.SystemProperties.GetReceiptHandle() }
