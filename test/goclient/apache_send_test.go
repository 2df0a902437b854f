package goclient

import (
	"context"
	"strings"
	"testing"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
)

func (s *server) apacheProducer(t *testing.T) rocketmq.Producer {
	t.Helper()
	name := unique("apache")
	p, err := rocketmq.NewProducer(producer.WithNsResolver(primitive.NewPassthroughResolver([]string{s.nameServer})),
		producer.WithInstanceName(name), producer.WithGroupName(name), producer.WithSendMsgTimeout(patience))
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { _ = p.Shutdown() })
	return p
}

func TestApachesGoConsumerReadsAndAnswersOurRequest(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		m, name, replier := fullMessage(s.topic(t, 1)), unique("apache"), s.apacheProducer(t)
		theirs, err := rocketmq.NewPushConsumer(consumer.WithNsResolver(primitive.NewPassthroughResolver([]string{s.nameServer})),
			consumer.WithInstance(name), consumer.WithGroupName(name), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
		require.NoError(t, err)
		seen := make(chan *primitive.MessageExt, 16)
		require.NoError(t, theirs.Subscribe(m.Topic, consumer.MessageSelector{}, func(ctx context.Context, got ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			seen <- got[0]
			reply, err := consumer.CreateReplyMessage(got[0], nil)
			if err == nil {
				reply.Body = []byte("thanks")
				_, _ = replier.SendSync(ctx, reply) // The requester sees whether it came.
			}
			return consumer.ConsumeSuccess, err
		}))
		require.NoError(t, theirs.Start())
		t.Cleanup(func() { _ = theirs.Shutdown() })

		reply, err := s.client(t).Request(t.Context(), m)
		require.NoError(t, err)
		require.Equal(t, "thanks", string(reply.Body))
		got := <-seen
		require.Equal(t, []any{m.Body, m.Tag, "k1 键", m.OrderingKey, m.Properties["total"], m.Flag},
			[]any{got.Body, got.GetTags(), got.GetKeys(), got.GetProperty("__SHARDINGKEY"), got.GetProperty("total"), got.Flag})
	})
}

func TestWeReadAndAnswerApachesGoRequest(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic, c, body := s.topic(t, 1), s.client(t), strings.Repeat("compressed ", 1000)
		_, err := c.Consume(t.Context(), client.ConsumerConfig{Group: unique("ours"), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()},
			func(ctx context.Context, d *client.Delivery) error {
				assert.Equal(t, client.Message{Topic: topic, Body: []byte(body), Tag: "paid", Keys: []string{"k1", "k2"}}, d.Message())
				return c.Reply(ctx, d, client.Message{Body: []byte(body)})
			})
		require.NoError(t, err)
		reply, err := s.apacheProducer(t).Request(t.Context(), patience, primitive.NewMessage(topic, []byte(body)).WithTag("paid").WithKeys([]string{"k1", "k2"}))
		require.NoError(t, err)
		require.Equal(t, body, string(reply.Body))
	})
}
