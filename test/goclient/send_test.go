package goclient

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
)

// awaitMessages returns the first n messages of a topic.
func awaitMessages(t *testing.T, c *client.Client, topic string, n int) []*client.Delivery {
	t.Helper()
	return awaitUntil(t, c, topic, func(got []*client.Delivery) bool { return len(got) == n })
}

func awaitUntil(t *testing.T, c *client.Client, topic string, enough func([]*client.Delivery) bool) (got []*client.Delivery) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	r, err := c.NewReader(ctx, client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()})
	require.NoError(t, err)
	defer r.Close()
	for !enough(got) {
		d, err := r.Read(ctx)
		require.NoError(t, err, "after %d messages", len(got))
		got = append(got, d)
	}
	return got
}

func bodyTexts(deliveries []*client.Delivery) (texts []string) {
	for _, d := range deliveries {
		texts = append(texts, string(d.Body))
	}
	return texts
}

func fullMessage(topic string) client.Message {
	return client.Message{
		Topic: topic, Body: []byte(strings.Repeat("订单\x00\xff", 1000)), Tag: "paid", Keys: []string{"k1", "键"}, OrderingKey: "order 7",
		Properties: map[string]string{"total": "1\n\"2\""}, Flag: 5,
	}
}

func TestEveryWayOfSending(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		c, m := s.client(t), fullMessage(s.topic(t, 4))
		first, err := c.Send(t.Context(), m)
		require.NoError(t, err)
		receipts := []client.Receipt{first}
		for range 20 {
			require.NoError(t, c.SendAsync(t.Context(), m, func(r client.Receipt, err error) {
				assert.NoError(t, err)
				receipts = append(receipts, r)
			}))
		}
		require.NoError(t, c.Flush(t.Context()))
		batch, err := c.SendBatch(t.Context(), m, m, m)
		require.NoError(t, err)
		receipts = append(receipts, batch...)
		require.NoError(t, c.SendOneWay(t.Context(), m))

		for i, d := range awaitMessages(t, c, m.Topic, len(receipts)+1) {
			require.Equal(t, m, d.Message())
			if i < len(receipts) {
				require.Equal(t, client.Receipt{ID: d.ID, Queue: d.Queue, Offset: d.Offset, OffsetID: d.OffsetID()}, receipts[i])
			}
		}
	})
}

func TestAFirstSendCreatesItsTopicInItsNamespace(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic := unique("new")
		_, err := s.client(t, client.WithNamespace("shop")).Send(t.Context(), client.Message{Topic: topic, Body: []byte("x"), OrderingKey: "k"})
		require.NoError(t, err)
		require.Equal(t, []string{"x"}, bodyTexts(awaitMessages(t, s.client(t), "shop%"+topic, 1)))
	})
}

func TestASelectorSeesTheBrokersRoom(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		var rooms map[string]string
		c := s.client(t, client.WithSelector(func(_ *client.Message, route client.Route) (client.Queue, error) {
			rooms = route.Rooms
			return route.Queues[2], nil
		}))
		r, err := c.Send(t.Context(), client.Message{Topic: s.topic(t, 4), Body: []byte("x")})
		require.NoError(t, err)
		require.Equal(t, 2, r.Queue.ID)
		require.Equal(t, map[string]string{r.Queue.Broker: room}, rooms)
	})
}

func TestABrokersRefusalIsDefinite(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		_, err := s.client(t).Send(t.Context(), client.Message{Topic: s.topic(t, 1), Body: []byte("x"), Delay: 1000 * 24 * time.Hour})
		require.ErrorIs(t, err, client.ErrInvalid)
		require.NotErrorIs(t, err, client.ErrInDoubt)
	})
}

func TestTimedMessagesAndRecall(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		c, topic := s.client(t), s.topic(t, 1)
		send := func(m client.Message) client.Receipt {
			m.Topic = topic
			r, err := c.Send(t.Context(), m)
			require.NoError(t, err)
			return r
		}
		recalled := send(client.Message{Body: []byte("recalled"), Delay: 8 * time.Second})
		require.NoError(t, c.Recall(t.Context(), recalled.RecallHandle))
		send(client.Message{Body: []byte("level"), DelayLevel: 1})
		send(client.Message{Body: []byte("time"), DeliverAt: time.Now().Add(5 * time.Second)})
		send(client.Message{Body: []byte("delay"), Delay: 10 * time.Second})

		got := awaitMessages(t, c, topic, 3)
		require.ElementsMatch(t, []string{"level", "time", "delay"}, bodyTexts(got))
		for _, d := range got {
			// RocketMQ's timers go by whole seconds, and fire early.
			least := map[string]time.Duration{"level": 900 * time.Millisecond, "time": 3 * time.Second, "delay": 8 * time.Second}
			require.Greater(t, d.StoredAt.Sub(d.BornAt), least[string(d.Body)], string(d.Body))
		}
	})
}

func TestTransactions(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic := s.topic(t, 1)
		c := s.client(t, client.WithProducerGroup(unique("shop")), client.WithChecker(func(_ context.Context, d *client.Delivery) (client.Outcome, error) {
			assert.Equal(t, topic, d.Topic)
			// The first two are asked about only if their own outcome is slow.
			return map[string]client.Outcome{"yes": client.Commit, "no": client.Rollback}[string(d.Body)], nil
		}))
		for i, body := range []string{"rolled back", "committed", "no", "yes"} {
			_, _, err := c.SendTransaction(t.Context(), client.Message{Topic: topic, Body: []byte(body)}, func(context.Context, client.Receipt) (client.Outcome, error) {
				return []client.Outcome{client.Rollback, client.Commit, client.Unknown, client.Unknown}[i], nil
			})
			require.NoError(t, err)
		}
		require.Equal(t, []string{"committed", "yes"}, bodyTexts(awaitMessages(t, c, topic, 2)))
	})
}

func TestRequestAndReply(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic, replier := s.topic(t, 2), s.client(t)
		_, err := replier.Consume(t.Context(), client.ConsumerConfig{Group: unique("echo"), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()},
			func(ctx context.Context, d *client.Delivery) error {
				return replier.Reply(ctx, d, client.Message{Body: slices.Repeat(d.Body, 5000)})
			})
		require.NoError(t, err)
		c := s.client(t)
		for n := range 3 {
			reply, err := c.Request(t.Context(), client.Message{Topic: topic, Body: []byte(strconv.Itoa(n))})
			require.NoError(t, err)
			require.Equal(t, strings.Repeat(strconv.Itoa(n), 5000), string(reply.Body))
		}
	})
}

func TestTraceRecordsReachTheDefaultTopic(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		c, m := s.client(t, client.WithTrace(client.DefaultTraceTopic)), fullMessage(s.topic(t, 1))
		r, err := c.Send(t.Context(), m)
		require.NoError(t, err)
		require.NoError(t, c.Close())
		got := awaitUntil(t, s.client(t), client.DefaultTraceTopic, func(got []*client.Delivery) bool {
			return len(got) > 0 && slices.Contains(got[len(got)-1].Keys, r.ID)
		})
		require.Contains(t, string(got[len(got)-1].Body), fmt.Sprintf("\x01%s\x01%s\x01paid\x01k1 键\x01%s\x01", m.Topic, r.ID, s.broker))
	})
}
