package grpcload_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/test/load"
	"github.com/apogeemq/apogee/test/load/grpcload"
)

// The largest body needs every window to be given back, in both directions.
func TestBodiesOfEverySizeComeBackWhole(t *testing.T) {
	const queues = 1
	broker, ctx := apogeetest.Start(t), t.Context()
	target := grpcload.Target{Address: broker.GRPC(), Topic: "orders"}
	broker.CreateTopic(target.Topic, queues)
	require.NoError(t, target.MakeGroup(ctx, broker.Addr(), queues, false))
	producer, err := target.Producer(ctx)
	require.NoError(t, err)
	consumer, err := target.Consumer(ctx)
	require.NoError(t, err)

	var sends errgroup.Group
	bodies := map[int][]byte{}
	for _, size := range []int{1, 1 << 10, 16 << 10, 100 << 10, 3 << 20, 4 << 20} {
		body := load.Body(size)
		bodies[size] = body
		sends.Go(func() error { return producer.Send(ctx, body, 1, nil) })
	}
	require.NoError(t, sends.Wait())
	require.ErrorAs(t, producer.Send(ctx, load.Body(4<<20+1), 1, nil), new(load.Refusal))
	require.ErrorContains(t, producer.Send(ctx, load.Body(6<<20), 1, nil), "larger than max")

	for len(bodies) > 0 {
		messages, err := consumer.Receive(ctx, grpcload.FullBatch, time.Hour)
		require.NoError(t, err)
		require.NotEmpty(t, messages)
		for _, m := range messages {
			require.True(t, bytes.Equal(bodies[len(m.Body)], m.Body), "a body of %d bytes differs, or came twice", len(m.Body))
			delete(bodies, len(m.Body))
			require.NoError(t, consumer.Ack(ctx, m))
		}
	}
}
