package clients

import (
	"time"

	"github.com/stretchr/testify/require"
)

func offsetsOutliveConsumerAndBroker(s *stage) {
	producer, first := s.producer(), s.pushConsumer(s.subscription())
	consumed := numbered("consumed", 2*defaultQueues)
	s.roundTrip(producer, first, consumed...)
	s.awaitCommitted(defaultQueues, len(consumed)) // Push consumers first commit after 10 s.
	first.close()

	backlog := numbered("backlog", 2*defaultQueues)
	producer.sendBodies(backlog...)
	s.restartBroker()
	s.pushConsumer(s.subscription()).expect(backlog...)
}

func consumerResumesAfterRestart(s *stage) { s.requireResumptionAfter(func() { s.restartBroker() }) }

func consumerResumesAfterKill(s *stage) { s.requireResumptionAfter(s.killAndRestartBroker) }

func (s *stage) requireResumptionAfter(restart func()) {
	// Clients pause 3 s after a failed pull. A consumer that had to wait for
	// its next heartbeat, or for a pull to time out, would need up to 30 s.
	const promptly = 10 * time.Second

	producer, consumer := s.producer(), s.pushConsumer(s.subscription())
	s.roundTrip(producer, consumer, numbered("before", defaultQueues)...)
	restart()

	restarted := time.Now()
	s.roundTrip(producer, consumer, numbered("after", defaultQueues)...)
	require.Less(s, time.Since(restarted), promptly)
}
