package clients

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

const failingBody = "fails"

// failing configures a listener that fails at failingBody. A limit of 0 keeps the client's default.
func (s *stage) failing(limit int32) driver.Config {
	config := s.subscription()
	config.FailOn, config.MaxRetries = []string{failingBody}, limit
	return config
}

// sendFailing sends a message that is to fail and one behind it, and returns the id of the first.
func (s *stage) sendFailing() string {
	s.singleQueue()
	messages := s.messages(failingBody, "succeeds")
	messages[0].Key, messages[0].Tag = "order-1", "TagA"
	return s.producer().send(driver.Sync, messages...)[0].ID
}

func (s *stage) requireCopyOf(id string, delivery driver.Delivery) {
	s.Helper()
	m := delivery.Message
	require.Equal(s, []string{id, failingBody, "order-1", "TagA"}, []string{delivery.Receipt.ID, m.Body, m.Key, m.Tag})
}

func (s *stage) requireAttempts(id string, attempts []driver.Delivery) {
	s.Helper()
	for i, attempt := range attempts {
		s.requireCopyOf(id, attempt)
		require.Equal(s, s.topic, attempt.Message.Topic)
		require.Equal(s, i, attempt.Retries)
	}
}

func (s *stage) requireDeadLetter(id string) {
	s.Helper()
	topic := "%DLQ%" + s.group
	s.await("the topic of dead letters", func() bool { return slices.Contains(s.existingTopics(), topic) })
	reader := s.pushConsumer(driver.Config{Group: unique("reader"), Subscriptions: map[string]string{topic: "*"}})
	s.requireCopyOf(id, reader.expect(failingBody)[failingBody])
}

// requireRetries expects a retry after each of the waits, and then a dead letter.
func (s *stage) requireRetries(config driver.Config, waits ...time.Duration) {
	s.Helper()
	id := s.sendFailing()
	consumer := s.pushConsumer(config)
	got := consumer.receive(len(waits) + 2)
	attempts := slices.DeleteFunc(got, func(d driver.Delivery) bool { return d.Message.Body != failingBody })
	require.Len(s, attempts, len(waits)+1)
	s.requireAttempts(id, attempts)
	for i, wait := range waits {
		s.requireNotBefore(time.UnixMilli(attempts[i].Time).Add(wait), attempts[i+1])
	}
	s.requireDeadLetter(id)
	require.Empty(s, consumer.poll())
}

func retriesEndInDeadLetters(s *stage) {
	s.requireRetries(s.failing(2), 600*time.Millisecond, 800*time.Millisecond)
}

func groupsRetryLimit(s *stage) {
	s.admin().tell("PutGroup", driver.Group{Name: s.group, RetryLimit: 1})
	s.requireRetries(s.failing(0), 600*time.Millisecond)
}

// By the default levels, the two retries would outlast the scenario's patience.
func groupsRetrySchedule(s *stage) {
	s.admin().tell("PutGroup", driver.Group{Name: s.group, RetryLimit: 2, RetryDelays: []int64{300, 900}})
	s.requireRetries(s.failing(0), 300*time.Millisecond, 900*time.Millisecond)
}

// The client retries by itself. Then Go sends the message back, and the others send it to the retry topic.
func orderlyListenerGivesUp(s *stage) {
	const limit = 2
	id := s.sendFailing()
	config := s.failing(limit)
	config.Orderly = true
	consumer := s.pushConsumer(config)
	got := consumer.receiveUntil(func(bodies []string) bool { return slices.Contains(bodies, "succeeds") })

	attempts := got[:len(got)-1]
	require.Contains(s, []int{limit + 1, limit + 2}, len(attempts), "Go tries once more than Java")
	s.requireAttempts(id, attempts)
	s.requireDeadLetter(id)
	require.Empty(s, consumer.poll())
}
