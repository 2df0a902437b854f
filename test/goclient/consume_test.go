package goclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

// journal records the bodies that handlers get.
type journal struct {
	mu     sync.Mutex
	bodies []string
}

func (j *journal) handle(_ context.Context, m *client.Delivery) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.bodies = append(j.bodies, string(m.Body))
	return nil
}

// await returns the bodies once there are n.
func (j *journal) await(t *testing.T, n int) (bodies []string) {
	t.Helper()
	until(t, func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		bodies = slices.Clone(j.bodies)
		return len(bodies) >= n
	})
	return bodies
}

func until(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 10*time.Millisecond)
}

func numerals(from, to int) (bodies []string) {
	for n := from; n < to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func sendBodies(t *testing.T, c *client.Client, topic string, bodies []string) {
	t.Helper()
	for _, body := range bodies {
		_, err := c.Send(t.Context(), client.Message{Topic: topic, Body: []byte(body)})
		require.NoError(t, err)
	}
}

func newGroup(topic string) client.ConsumerConfig {
	return client.ConsumerConfig{Group: unique("group"), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart()}
}

// startConsumer tries again, since a cold JVM on a loaded machine can miss a deadline.
func startConsumer(t *testing.T, c *client.Client, config client.ConsumerConfig, handler client.Handler) (consumer *client.Consumer) {
	t.Helper()
	var err error
	until(t, func() bool {
		consumer, err = c.Consume(t.Context(), config, handler)
		return !errors.Is(err, client.ErrUnavailable)
	})
	require.NoError(t, err)
	return consumer
}

func queuesIn(c *client.Consumer, topic string) int {
	return len(slices.DeleteFunc(c.Assigned(), func(q client.Queue) bool { return q.Topic != topic }))
}

func TestQueuesMoveWithoutRepeats(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		for _, ordered := range []bool{false, true} {
			topic, producer := s.topic(t, 4), s.client(t)
			config, j := newGroup(topic), new(journal)
			config.Ordered, config.Workers = ordered, 4
			slow := func(ctx context.Context, m *client.Delivery) error {
				time.Sleep(time.Duration(1+m.Offset%10) * time.Millisecond)
				return j.handle(ctx, m)
			}
			sendBodies(t, producer, topic, numerals(0, 100))
			old := startConsumer(t, s.client(t), config, slow)
			for round := 1; round < 4; round++ {
				sendBodies(t, producer, topic, numerals(100*round, 100*round+50))
				next := startConsumer(t, s.client(t), config, slow)
				until(t, func() bool { return queuesIn(next, topic) == 2 })
				sendBodies(t, producer, topic, numerals(100*round+50, 100*round+100))
				require.NoError(t, old.Close(t.Context()))
				old = next
			}
			require.ElementsMatch(t, numerals(0, 400), j.await(t, 400))
		}
	})
}

func TestACrashedMembersQueuesMoveLongBeforeItsLocksExpire(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic, j := s.topic(t, 2), new(journal)
		config := newGroup(topic)
		alive, crash := context.WithCancel(context.Background())
		defer crash()
		victim, err := client.New(s.nameServer, client.WithDialer(func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(alive, network, address)
			if err == nil {
				context.AfterFunc(alive, func() { conn.Close() })
			}
			return conn, err
		}))
		require.NoError(t, err)
		defer victim.Close()
		doomed, survivor := startConsumer(t, victim, config, j.handle), startConsumer(t, s.client(t), config, j.handle)
		until(t, func() bool { return queuesIn(doomed, topic) == 1 && queuesIn(survivor, topic) == 1 })
		crash()
		require.Eventually(t, func() bool { return queuesIn(survivor, topic) == 2 }, 45*time.Second, 10*time.Millisecond)
		_ = doomed.Close(alive) // At once, as it can reach nobody.
	})
}

func TestFailuresAreRetriedAndEndAsDeadLetters(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		for _, ordered := range []bool{false, true} {
			c := s.client(t, client.WithNamespace("shop"))
			topic, j := unique("topic"), new(journal)
			s.createTopic(t, "shop%"+topic, 1)
			config := newGroup(topic)
			config.Ordered, config.MaxRetries = ordered, 1
			receipt, err := c.Send(t.Context(), client.Message{Topic: topic, Body: []byte("poison")})
			require.NoError(t, err)
			startConsumer(t, c, config, func(ctx context.Context, m *client.Delivery) error {
				_ = j.handle(ctx, &client.Delivery{Body: fmt.Append(nil, m.Topic, m.ID, m.Retries)})
				return errors.New("no")
			})
			require.Equal(t, []string{fmt.Sprint(topic, receipt.ID, 0), fmt.Sprint(topic, receipt.ID, 1)}, j.await(t, 2))

			letters := new(journal)
			startConsumer(t, c, newGroup("%DLQ%"+config.Group), letters.handle)
			require.Equal(t, []string{"poison"}, letters.await(t, 1))
		}
	})
}

func TestFiltersAndBroadcast(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		byTag, bySQL, producer := s.topic(t, 1), s.topic(t, 1), s.client(t)
		config := client.ConsumerConfig{Group: unique("group"), Broadcast: true, Ordered: true, Subscriptions: []client.Subscription{
			{Topic: byTag, Tags: "Aa || é"}, {Topic: bySQL, SQL: "total > 1"},
		}}
		var journals [2]journal
		for i := range journals {
			c := startConsumer(t, s.client(t), config, journals[i].handle)
			until(t, func() bool { return len(c.Assigned()) == 2 })
		}
		for i, tag := range []string{"BB", "Aa", "é"} { // The first two have one hash in Java.
			for topic, body := range map[string]string{byTag: "tag " + tag, bySQL: "sql " + tag} {
				_, err := producer.Send(t.Context(), client.Message{Topic: topic, Tag: tag, Body: []byte(body), Properties: map[string]string{"total": strconv.Itoa(i)}})
				require.NoError(t, err)
			}
		}
		for i := range journals {
			require.ElementsMatch(t, []string{"tag Aa", "tag é", "sql é"}, journals[i].await(t, 3))
		}
	})
}

func TestStartingFromATime(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic, c := s.topic(t, 1), s.client(t)
		sendBodies(t, c, topic, numerals(0, 3))
		middle := time.Now().Add(2 * time.Millisecond)
		time.Sleep(4 * time.Millisecond)
		sendBodies(t, c, topic, numerals(3, 6))
		awaitEnd(t, s, topic, 6)

		config, j := newGroup(topic), new(journal)
		config.Start, config.Ordered = client.FromTime(middle), true
		startConsumer(t, c, config, j.handle)
		require.Equal(t, numerals(3, 6), j.await(t, 3))

		reader, err := c.NewReader(t.Context(), client.ReaderConfig{Subscriptions: config.Subscriptions, Start: config.Start, StopAtEnd: true})
		require.NoError(t, err)
		var read []string
		for m, err := range reader.All(t.Context()) {
			require.NoError(t, err)
			read = append(read, string(m.Body))
		}
		require.Equal(t, numerals(3, 6), read)
	})
}

// awaitEnd is for RocketMQ, which indexes a message after it has answered the send.
func awaitEnd(t *testing.T, s *server, topic string, end int) {
	until(t, func() bool {
		reply, err := harness.Request(t.Context(), s.broker, wire.GetMaxOffset, harness.Fields{"topic": topic, "queueId": 0})
		return err == nil && string(reply.Field("offset")) == strconv.Itoa(end)
	})
}

func TestPollCommitAndSeek(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		topic, c := s.topic(t, 1), s.client(t)
		sendBodies(t, c, topic, numerals(0, 10))
		awaitEnd(t, s, topic, 10)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		config := client.PollerConfig{Group: unique("group"), Subscriptions: []client.Subscription{{Topic: topic}}, Start: client.FromStart(), ManualCommit: true, MaxPollRecords: 4}
		expect := func(p *client.Poller, first int64) client.Queue {
			batch, err := p.Poll(ctx)
			require.NoError(t, err)
			require.Len(t, batch, 4)
			require.Equal(t, first, batch[0].Offset)
			return batch[0].Queue
		}
		p, err := c.NewPoller(ctx, config)
		require.NoError(t, err)
		q := expect(p, 0)
		require.NoError(t, p.Commit(ctx))
		require.NoError(t, p.Seek(q, 1))
		expect(p, 1)
		require.NoError(t, p.Close(ctx))

		p, err = c.NewPoller(ctx, config)
		require.NoError(t, err)
		expect(p, 4)
		committed, err := p.Committed(ctx, q)
		require.NoError(t, err)
		require.EqualValues(t, 4, committed)
	})
}
