package clients

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func oneConsumerOnTwoTopics(s *stage) {
	other := unique("other")
	s.producer().send(driver.Sync, driver.Message{Topic: s.topic, Body: "one"}, driver.Message{Topic: other, Body: "two"})

	got := s.pushConsumer(driver.Config{Subscriptions: map[string]string{s.topic: "*", other: "*"}}).expect("one", "two")
	require.Equal(s, s.topic, got["one"].Message.Topic)
	require.Equal(s, other, got["two"].Message.Topic)
}

func ordersArriveInOrder(s *stage) { s.requireOrdersInOrder() }

func ordersArriveInOrderDespiteSuspensions(s *stage) {
	s.requireOrdersInOrder("order-0 step 0", "order-3 step 4", "order-3 step 5", "order-9 step 9")
}

// requireOrdersInOrder interleaves 10 steps of 10 orders. A message at which
// the listener suspends must come again before anything later of its order.
func (s *stage) requireOrdersInOrder(suspendOn ...string) {
	const orders, steps = 10, 10
	var messages []driver.Message
	want := map[string][]string{}
	for i := range orders * steps {
		order := fmt.Sprintf("order-%d", i%orders)
		body := fmt.Sprintf("%s step %d", order, i/orders)
		messages = append(messages, driver.Message{Topic: s.topic, Key: order, Body: body})
		want[order] = append(want[order], body)
		if slices.Contains(suspendOn, body) {
			want[order] = append(want[order], body)
		}
	}
	s.producer().send(driver.Ordered, messages...)

	config := s.subscription()
	config.Orderly, config.SuspendOn = true, suspendOn
	got := map[string][]string{}
	for _, delivery := range s.pushConsumer(config).receive(len(messages) + len(suspendOn)) {
		got[delivery.Message.Key] = append(got[delivery.Message.Key], delivery.Message.Body)
	}
	require.Equal(s, want, got)
}

// Unless the first consumer's locks were freed, the second would wait a minute.
func orderlyConsumerHandsOver(s *stage) {
	s.singleQueue()
	config := s.subscription()
	config.Orderly = true
	producer, first := s.producer(), s.pushConsumer(config)
	s.roundTrip(producer, first, "before")
	first.close()

	producer.sendBodies("after")
	got := s.pushConsumer(config).receiveUntil(func(bodies []string) bool { return slices.Contains(bodies, "after") })
	// The first may have closed between consuming its message and committing it.
	require.Contains(s, [][]string{{"after"}, {"before", "after"}}, bodiesOf(got))
}

func clusteredConsumersShare(s *stage) {
	s.createTopic(3)
	producer := s.producer()
	consumers := []*consumer{s.pushConsumer(s.subscription()), s.pushConsumer(s.subscription()), s.pushConsumer(s.subscription())}
	s.awaitOneQueueEach(producer, consumers)

	bodies := numbered("message", 9)
	shares := s.deal(producer, consumers, bodies)
	require.ElementsMatch(s, bodies, slices.Concat(shares...))
	for _, share := range shares {
		require.Len(s, share, 3)
	}
}

// awaitOneQueueEach waits for the rebalance to settle. Clients do not say when
// it has, so it sends a message to each queue until every consumer gets one,
// twice in a row: a single round can miss a consumer that is about to let go.
func (s *stage) awaitOneQueueEach(producer *producer, consumers []*consumer) {
	evenRounds := 0
	s.await("the consumers to take a queue each", func() bool {
		evenRounds++
		for _, share := range s.deal(producer, consumers, numbered(unique("probe"), len(consumers))) {
			if len(share) != 1 {
				evenRounds = 0
			}
		}
		return evenRounds == 2
	})
}

// deal sends the bodies and returns which of them each consumer got.
func (s *stage) deal(producer *producer, consumers []*consumer, bodies []string) [][]string {
	producer.sendBodies(bodies...)
	shares := make([][]string, len(consumers))
	arrived := map[string]bool{}
	s.await("every message to reach a consumer", func() bool {
		complete := len(arrived) == len(bodies) // Poll once more even so, to see any duplicate.
		for i, consumer := range consumers {
			for _, body := range bodiesOf(consumer.poll()) {
				if slices.Contains(bodies, body) { // A rebalance repeats earlier ones.
					shares[i], arrived[body] = append(shares[i], body), true
				}
			}
		}
		return complete
	})
	return shares
}

func broadcastConsumersGetAll(s *stage) {
	bodies := numbered("message", 9)
	gateway := s.gateway()
	producer := s.producer()
	producer.sendBodies("before they started")
	config := s.subscription()
	config.Broadcast = true
	outside := gateway.outside
	consumers := []*consumer{outside.pushConsumer(config), outside.pushConsumer(config), outside.pushConsumer(config)}
	// A broadcast consumer starts at the end that it finds, without asking for a stored offset.
	s.await("the consumers to pull every queue", func() bool {
		return len(gateway.broker.pullsOf(s.topic)) >= len(consumers)*defaultQueues
	})

	producer.sendBodies(bodies...)
	for _, consumer := range consumers {
		consumer.expect(bodies...)
	}
}

func tagFilter(s *stage) {
	s.singleQueue()
	s.producer().send(driver.Sync, append(s.messages("untagged"), s.tagged("TagC", "TagA", "TagC", "TagB", "标签", "TagA")...)...)
	s.pushConsumer(s.subscriptionTo("TagA||TagB")).expect("TagA", "TagB", "TagA")

	// Go and Java hash such a tag differently.
	config := s.subscriptionTo("标签")
	config.Group = unique("group")
	s.pushConsumer(config).expect("标签")
}

// Java's hash, which RocketMQ filters by, is the same for "Aa" and "BB".
func tagsWithEqualHashes(s *stage) {
	s.singleQueue()
	s.producer().send(driver.Sync, s.tagged("BB", "Aa", "BB", "Aa")...)
	s.pushConsumer(s.subscriptionTo("Aa")).expect("Aa", "Aa")
}
