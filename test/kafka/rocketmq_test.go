//go:build java

package kafka

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

// longBody is enough for a RocketMQ client to compress it.
var longBody = strings.Repeat("已付款 ", 1000)

// crossing is a stage whose topic has a compressed batch from Java's Kafka producer.
// RocketMQ's Java clients themselves refuse a name with a dot.
func crossing(t *testing.T, build func(context.Context, string) (*exec.Cmd, error)) (*stage, *harness.Driver) {
	s := newApogeeStage(t)
	s.name = unique("crossing")
	command, err := build(t.Context(), t.TempDir())
	require.NoError(t, err)
	d, err := harness.StartDriver(command)
	require.NoError(t, err)
	t.Cleanup(d.Kill)
	s.createTopic(1)
	require.NoError(t, java{}.produce(s, "zstd", []record{
		{Key: []byte("order-1"), Value: []byte("from Kafka"), Headers: []header{{"region", []byte("eu")}, {"apogee-tag", []byte("new")}, {"DELAY", []byte("18")}}},
		{Key: []byte("order-2"), Value: []byte(longBody)},
	}))
	return s, d
}

// requireFromRocketMQ reads with Java's Kafka consumer, past the records of crossing.
func (s *stage) requireFromRocketMQ() {
	got := java{}.read(s, 0, 3)[2]
	require.Equal(s, longBody, string(got.Value))
	require.Equal(s, "order-3", string(got.Key))
	require.Subset(s, got.Headers, []header{{"TAGS", []byte("paid")}, {"region", []byte("cn")}})
}

func TestRecordsCrossToClassicClientsAndBack(t *testing.T) {
	s, d := crossing(t, harness.GoDriver)
	config := driver.Config{NameServer: s.broker.NameServer, Group: s.name, Subscriptions: map[string]string{s.name: "*"}, FromFirst: true}
	consumer, byKey := s.openWith(d, "OpenPushConsumer", config), map[string]driver.Message{}
	harness.Until(s, patience, "both records have come", func() error {
		for _, got := range call[[]driver.Delivery](consumer, "Poll", driver.None{}) {
			byKey[got.Message.Key] = got.Message
		}
		return unless(len(byKey) == 2, byKey)
	})
	require.Equal(t, "from Kafka", byKey["order-1"].Body)
	require.Equal(t, "new", byKey["order-1"].Tag)
	require.Equal(t, "eu", byKey["order-1"].Properties["region"])
	require.Equal(t, longBody, byKey["order-2"].Body)

	call[any](s.openWith(d, "OpenProducer", config), "Send", driver.Send{Mode: driver.Sync, Messages: []driver.Message{
		{Topic: s.name, Key: "order-3", Tag: "paid", Body: longBody, Properties: map[string]string{"region": "cn"}},
	}})
	s.requireFromRocketMQ()
}

func TestRecordsCrossToGRPCClientsAndBack(t *testing.T) {
	type letter struct {
		Topic      string            `json:"topic"`
		Body       string            `json:"body"`
		Tag        string            `json:"tag"`
		Keys       []string          `json:"keys"`
		Properties map[string]string `json:"properties"`
	}
	s, d := crossing(t, harness.JavaGRPC.Driver)
	// The client may give up its start on a loaded machine.
	open := func(kind string) *object {
		config := driver.Config{NameServer: s.broker.GRPC, Group: s.name, Subscriptions: map[string]string{s.name: "*"}}
		harness.Until(s, patience, kind+" starts", func() error {
			config.Name = unique(kind)
			return d.Call("Driver."+kind, config, new(any))
		})
		return &object{s, d, config.Name}
	}
	consumer, byKey := open("Simple"), map[string]letter{}
	harness.Until(s, patience, "both records have come", func() error {
		for _, got := range call[[]letter](consumer, "Poll", nil) {
			byKey[strings.Join(got.Keys, " ")] = got
		}
		return unless(len(byKey) == 2, byKey)
	})
	require.Equal(t, "from Kafka", byKey["order-1"].Body)
	require.Equal(t, "new", byKey["order-1"].Tag)
	require.Equal(t, "eu", byKey["order-1"].Properties["region"])
	require.Equal(t, longBody, byKey["order-2"].Body)

	call[any](open("Producer"), "Send", letter{s.name, longBody, "paid", []string{"order-3"}, map[string]string{"region": "cn"}})
	s.requireFromRocketMQ()
}
