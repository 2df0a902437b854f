package clients

import (
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func manageTopics(s *stage) {
	admin := s.admin()
	admin.tell("PutTopic", driver.Topic{Name: s.topic, Queues: 2})
	require.Contains(s, admin.topics(), s.topic)
	require.Equal(s, 2, admin.queueCount())

	admin.tell("PutTopic", driver.Topic{Name: s.topic, Queues: 6})
	require.Equal(s, 6, s.admin().queueCount()) // A new admin, as the Go one keeps routes.
	s.producer().sendBodies(numbered("deleted", 6)...)
	require.Equal(s, 6, s.storedMessages(6))

	admin.tell("DeleteTopic", s.topic)
	consumer := s.pushConsumer(s.subscription())
	require.NotContains(s, admin.topics(), s.topic, "a subscription revives no topic")
	s.roundTrip(s.producer(), consumer, "in the new topic")
}

func listGroups(s *stage) {
	s.roundTrip(s.producer(), s.pushConsumer(s.subscription()), "message")
	admin := s.admin()
	require.Equal(s, 16, admin.retryLimits()[s.group])
	require.Contains(s, admin.topics(), "%RETRY%"+s.group)
}

func manageGroups(s *stage) {
	admin := s.admin()
	for _, limit := range []int{3, 5} {
		admin.tell("PutGroup", driver.Group{Name: s.group, RetryLimit: limit})
		require.Equal(s, limit, admin.retryLimits()[s.group])
	}
	admin.tell("DeleteGroup", s.group)
	require.NotContains(s, admin.retryLimits(), s.group)
}

func findMessages(s *stage) {
	receipts := s.producer().send(driver.Sync,
		driver.Message{Topic: s.topic, Key: "order-1 customer-7", Body: "first"},
		driver.Message{Topic: s.topic, Key: "order-2 customer-7", Body: "second"},
		driver.Message{Topic: unique("other"), Key: "order-1", Body: "in another topic"})
	admin := s.admin()

	require.Equal(s, []string{"first"}, admin.find(driver.Query{Key: "order-1"}))
	require.ElementsMatch(s, []string{"first", "second"}, admin.find(driver.Query{Key: "customer-7"}))
	require.Equal(s, []string{"second"}, admin.find(driver.Query{ID: receipts[1].ID}))
	require.Equal(s, []string{"second"}, admin.find(driver.Query{OffsetID: receipts[1].OffsetID}))

	err := admin.try("Find", driver.Query{Topic: s.topic, Key: "order-3"}, new([]driver.Delivery))
	require.ErrorContains(s, err, "no message")
}

func noAutoCreate(s *stage) {
	require.Error(s, s.producer().trySend(driver.Sync, s.messages("refused")...))
	require.NotContains(s, s.existingTopics(), s.topic)

	s.createTopic(defaultQueues)
	s.roundTrip(s.producer(), s.pushConsumer(s.subscription()), "accepted")
}
