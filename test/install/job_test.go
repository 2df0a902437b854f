//go:build linux && (containers || release)

package install

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/harness/caller"
)

const topic = "orders"

// network has each HOST:PORT that a client can dial, and where it leads.
type network map[string]string

// dial fails the test for an address that the broker should not have given to this client.
func (n network) dial(t *testing.T) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		to, found := n[address]
		if !found {
			err := fmt.Errorf("a client was sent to %s, and can reach only %s", address, slices.Sorted(maps.Keys(n)))
			t.Error(err)
			return nil, err
		}
		return new(net.Dialer).DialContext(ctx, "tcp", to)
	}
}

func (n network) checkListeners(t *testing.T) {
	for address := range n {
		conn, err := n.dial(t)(t.Context(), "tcp", address)
		require.NoError(t, err)
		conn.Close()
	}
}

// job is an application that keeps track of what it has sent.
type job struct {
	*testing.T
	key  auth.Key
	sent []string
}

// newJob takes the output of `apogee account init`.
func newJob(t *testing.T, credentials string) *job {
	var id, secret string
	_, err := fmt.Sscanf(credentials, "APOGEE_ACCESS_KEY=%s\nAPOGEE_SECRET_KEY=%s\n", &id, &secret)
	require.NoError(t, err)
	return &job{T: t, key: auth.Key{ID: id, Secret: auth.Secret(secret)}}
}

func (j *job) next(how string) []byte {
	j.sent = append(j.sent, fmt.Sprint(how, len(j.sent)))
	return []byte(j.sent[len(j.sent)-1])
}

// run starts from the usual ports of a host. It sends by every protocol, and reads all that it has ever sent.
func (j *job) run(n network, host string) {
	ctx, cancel := context.WithTimeout(j.Context(), patience)
	defer cancel()
	c := caller.Caller{Key: j.key, Dial: n.dial(j.T), NameServer: host + ":9876", GRPC: host + ":8081", Kafka: host + ":9092", HTTP: host + ":8080"}
	n.checkListeners(j.T)
	j.checkAdmin(ctx, c)

	var route string
	remoting := c.RemotingClient(j.T, client.WithHooks(client.Hooks{AfterSend: func(_ context.Context, e client.SendEvent) { route = e.Address }}))
	defer remoting.Close()
	_, err := remoting.Send(ctx, client.Message{Topic: topic, Body: j.next("remoting")})
	require.NoError(j, err)
	require.Contains(j, n, vipOf(j.T, route))

	body := j.next("grpc")
	system := &pb.SystemProperties{MessageId: string(body), MessageType: pb.MessageType_NORMAL, BodyEncoding: pb.Encoding_IDENTITY}
	eventually(j.T, func() error {
		return c.SendByGRPC(ctx, &pb.Message{Topic: &pb.Resource{Name: topic}, Body: body, SystemProperties: system})
	})

	kafka := c.KafkaClient(j.T, kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	defer kafka.Close()
	require.NoError(j, kafka.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: j.next("kafka")}).FirstErr())

	var byRemoting, byKafka []string
	for _, m := range c.ReadTopic(ctx, j.T, topic) {
		byRemoting = append(byRemoting, string(m.Body))
	}
	require.ElementsMatch(j, j.sent, byRemoting)
	for len(byKafka) < len(j.sent) && ctx.Err() == nil {
		kafka.PollFetches(ctx).EachRecord(func(r *kgo.Record) { byKafka = append(byKafka, string(r.Value)) })
	}
	require.ElementsMatch(j, j.sent, byKafka)
}

func (j *job) checkAdmin(ctx context.Context, c caller.Caller) {
	ask := func(api *adminclient.Client) error {
		_, err := adminclient.Get[json.RawMessage](ctx, api, "topics", nil)
		return err
	}
	eventually(j.T, func() error { return ask(c.Admin()) })
	stranger := c.Admin()
	stranger.Key = nil
	require.ErrorIs(j, ask(stranger), auth.ErrUnauthenticated)
}

// vipOf returns what Java's VIP channel dials for a broker's address.
func vipOf(t *testing.T, address string) string {
	host, port, _ := strings.Cut(address, ":")
	number, err := strconv.Atoi(port)
	require.NoError(t, err)
	return fmt.Sprint(host, ":", number-harness.VIPPortOffset)
}
