// Package caller gives one account a client for each of a broker's protocols, over a
// network that the test chooses.
package caller

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// Caller has an account's key, and the HOST:PORT of each port as its user would give it.
type Caller struct {
	Key                           auth.Key
	Dial                          func(ctx context.Context, network, address string) (net.Conn, error)
	NameServer, GRPC, Kafka, HTTP string
}

// Admin returns a client of the admin API.
func (c Caller) Admin() *adminclient.Client {
	return &adminclient.Client{Addresses: []string{c.HTTP}, Dial: c.Dial, Key: &c.Key}
}

// RemotingClient is for the caller to close.
func (c Caller) RemotingClient(t *testing.T, options ...client.Option) *client.Client {
	t.Helper()
	remoting, err := client.New(c.NameServer, append(options,
		client.WithDialer(c.Dial), client.WithCredentials(c.Key.ID, string(c.Key.Secret)), client.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))))...)
	require.NoError(t, err)
	return remoting
}

// ReadTopic returns all that Remoting reads from a topic.
func (c Caller) ReadTopic(ctx context.Context, t *testing.T, topic string) (all []*client.Delivery) {
	t.Helper()
	remoting := c.RemotingClient(t)
	defer remoting.Close()
	reader, err := remoting.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart(), StopAtEnd: true})
	require.NoError(t, err)
	defer reader.Close()
	for m, err := range reader.All(ctx) {
		require.NoError(t, err)
		all = append(all, m)
	}
	return all
}

// KafkaClient is for the caller to close.
func (c Caller) KafkaClient(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	account := scram.Auth{User: c.Key.ID, Pass: string(c.Key.Secret)}
	kafka, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Kafka), kgo.Dialer(c.Dial), kgo.SASL(account.AsSha256Mechanism()))...)
	require.NoError(t, err)
	return kafka
}

// SendByGRPC asks for the topic's route as stock clients do, and sends to the address that it gets.
func (c Caller) SendByGRPC(ctx context.Context, m *pb.Message) error {
	var route pb.QueryRouteResponse
	if err := c.invoke(ctx, c.GRPC, "QueryRoute", &pb.QueryRouteRequest{Topic: m.Topic}, &route); err != nil {
		return err
	}
	at := route.MessageQueues[0].Broker.Endpoints.Addresses[0]
	return c.invoke(ctx, net.JoinHostPort(at.Host, fmt.Sprint(at.Port)), "SendMessage", &pb.SendMessageRequest{Messages: []*pb.Message{m}}, new(pb.SendMessageResponse))
}

func (c Caller) invoke(ctx context.Context, address, method string, request any, reply interface{ GetStatus() *pb.Status }) error {
	channel, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return c.Dial(ctx, "tcp", address) }))
	if err != nil {
		return err
	}
	defer channel.Close()

	date, mac := time.Now().UTC().Format("20060102T150405Z"), hmac.New(sha1.New, []byte(c.Key.Secret))
	mac.Write([]byte(date))
	ctx = metadata.AppendToOutgoingContext(ctx, "x-mq-client-id", "caller", "x-mq-date-time", date,
		"authorization", fmt.Sprintf("MQv2-HMAC-SHA1 Credential=%s, SignedHeaders=x-mq-date-time, Signature=%X", c.Key.ID, mac.Sum(nil)))
	if err := channel.Invoke(ctx, pb.Path(method), request, reply); err != nil {
		return err
	}
	if status := reply.GetStatus(); status.GetCode() != pb.Code_OK {
		return fmt.Errorf("%s at %s: %v", method, address, status)
	}
	return nil
}
