//go:build !race

// Apache's Go client has data races.

package goclient

import (
	"context"
	"slices"
	"testing"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/client"
)

func TestSharingAGroupWithAStockConsumer(t *testing.T) {
	onEach(t, func(t *testing.T, s *server) {
		// One id sorts before the stock client's, which starts with an address, and one after.
		topic, j := s.topic(t, 8), new(journal)
		config := newGroup(topic)
		first := startConsumer(t, s.client(t, client.WithClientID(unique("-first"))), config, j.handle)
		last := startConsumer(t, s.client(t, client.WithClientID(unique("last"))), config, j.handle)
		stock, err := rocketmq.NewPushConsumer(
			consumer.WithNsResolver(primitive.NewPassthroughResolver([]string{s.nameServer})),
			consumer.WithInstance(config.Group), consumer.WithGroupName(config.Group))
		require.NoError(t, err)
		stockQueues := new(journal)
		require.NoError(t, stock.Subscribe(topic, consumer.MessageSelector{}, func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			_ = stockQueues.handle(ctx, &client.Delivery{Body: []byte{'0' + byte(messages[0].Queue.QueueId)}})
			return consumer.ConsumeSuccess, j.handle(ctx, &client.Delivery{Body: messages[0].Body})
		}))
		require.NoError(t, stock.Start())
		defer func() { _ = stock.Shutdown() }()
		until(t, func() bool { return queuesIn(first, topic) == 3 && queuesIn(last, topic) == 2 })

		sendBodies(t, s.client(t), topic, numerals(0, 80))
		require.ElementsMatch(t, numerals(0, 80), j.await(t, 80))
		require.Equal(t, numerals(3, 6), slices.Compact(slices.Sorted(slices.Values(stockQueues.await(t, 30)))))
	})
}
