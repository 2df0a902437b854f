//go:build java

package goclient

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

func TestAConsumerObeysRocketMQsReset(t *testing.T) {
	const resetOffsets wire.Code = 222
	t.Parallel()
	s, err := running["rocketmq"]()
	require.NoError(t, err)
	topic, c := s.topic(t, 2), s.client(t)
	config, j := newGroup(topic), new(journal)
	startConsumer(t, c, config, j.handle)
	sendBodies(t, c, topic, numerals(0, 10))
	j.await(t, 10)
	until(t, func() bool { // It refuses until it has the group's offsets.
		reply, err := harness.Request(t.Context(), s.broker, resetOffsets, harness.Fields{"topic": topic, "group": config.Group, "timestamp": 1, "isForce": true})
		return err == nil && reply.Code == wire.Success
	})
	require.ElementsMatch(t, slices.Repeat(numerals(0, 10), 2), j.await(t, 20))
}
