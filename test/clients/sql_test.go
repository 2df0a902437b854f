package clients

import (
	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func (s *stage) subscriptionWhere(condition string) driver.Config {
	config := s.subscriptionTo(condition)
	config.SQL, config.FromFirst = true, true
	return config
}

func sqlFilterOnPush(s *stage) { s.requireSQLFiltering(s.pushConsumer) }

func sqlFilterOnLitePull(s *stage) { s.requireSQLFiltering(s.litePullConsumer) }

// Clients do not evaluate SQL, so whatever is missing the broker has left out.
func (s *stage) requireSQLFiltering(open func(driver.Config) *consumer) {
	s.singleQueue()
	messages := s.tagged("TagB", "TagA")
	for _, value := range []string{"1", "2", "text", "0.5", "1.5"} {
		messages = append(messages, s.messageWith(value, "a", value))
	}
	producer := s.producer()
	producer.send(driver.Sync, messages...)
	consumer := open(s.subscriptionWhere("a > 1 OR TAGS = 'TagA'"))
	consumer.expect("TagA", "2", "1.5")

	producer.send(driver.Sync, messages...) // This time to a pull that is waiting.
	consumer.expect("TagA", "2", "1.5")
}

func sqlSyntaxError(s *stage) {
	s.singleQueue()
	_, err := s.tryOpen("PushConsumer", s.subscriptionWhere("a > 'x'"))
	require.ErrorContains(s, err, "at character 5")
}
