package clients

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// "Last" is every client's default.
func startFromLastOnYoungTopic(s *stage) {
	producer := s.producer()
	producer.sendBodies("backlog")
	consumer := s.pushConsumer(s.subscription())
	consumer.expect("backlog")
	s.roundTrip(producer, consumer, numbered("new", defaultQueues)...)
}

func startFromFirst(s *stage) {
	backlog := numbered("backlog", 100) // Several pulls' worth for each queue.
	s.singleQueue()
	s.producer().sendBodies(backlog...)

	config := s.subscription()
	config.FromFirst = true
	s.pushConsumer(config).expect(backlog...)
}

func startFromTime(s *stage) {
	producer := s.producer()
	producer.sendBodies(numbered("earlier", defaultQueues)...)
	config := s.subscription()
	config.FromTime = s.nextTick(time.Second).UTC().Format(driver.TimeLayout)
	later := numbered("later", defaultQueues/2) // The other queues have nothing from that time on.
	producer.sendBodies(later...)

	s.pushConsumer(config).expect(later...)
}

func consumerStartsBeforeItsTopic(s *stage) {
	gateway := s.gateway()
	producer, consumer := s.producer(), gateway.outside.pushConsumer(s.subscription())
	s.await("the consumer to pull every queue", func() bool { return len(gateway.broker.pullsOf(s.topic)) >= defaultQueues })
	require.NotContains(s, s.existingTopics(), s.topic, "a subscription creates no topic")

	producer.sendBodies("first")
	sent := time.Now()
	consumer.expect("first")
	require.Less(s, time.Since(sent), time.Second)
	require.Contains(s, s.existingTopics(), s.topic)
	require.LessOrEqual(s, len(gateway.broker.pullsOf(s.topic)), 2*defaultQueues, "pulls are held, so the consumer does not spin")
}
