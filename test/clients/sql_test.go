package clients

import (
	"bytes"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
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

// Java leaves out the heartbeat that follows a rebalance, if another is under way.
func sqlFilterWithOneHeartbeat(s *stage) {
	var heartbeats atomic.Int32
	gateway := harness.ServeProxy(s, harness.ProxyConfig{Target: s.broker.Broker, Source: outsideIP, Alter: func(request []byte) {
		if at := bytes.Index(request, []byte(`"code":34,`)); at >= 0 && heartbeats.Add(1) > 1 {
			copy(request[at:], `"code":99,`) // No request has this code.
		}
	}})
	outside := *s
	outside.nameServer = s.mapPort(0, s.broker.NameServer).Addr()
	s.restartBroker("--advertise", outsideIP.String()+"/32="+gateway.Addr())

	s.singleQueue()
	s.producer().send(driver.Sync, s.tagged("TagA", "TagB")...)
	outside.pushConsumer(s.subscriptionWhere("TAGS = 'TagA'")).expect("TagA")
	require.Positive(s, heartbeats.Load(), "the gateway knows a heartbeat")
}

func sqlSyntaxError(s *stage) {
	s.singleQueue()
	_, err := s.tryOpen("PushConsumer", s.subscriptionWhere("a > 'x'"))
	require.ErrorContains(s, err, "at character 5")
}
