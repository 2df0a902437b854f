package clients

import (
	"context"
	"crypto/rand"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	// patience bounds every wait. It is shorter than the clients' periodic
	// rebalance (20 s) and heartbeat (30 s), which would hide a missing notice.
	patience     = 15 * time.Second
	pollInterval = 10 * time.Millisecond

	defaultQueues = 4
)

// stage is what a scenario plays on: a broker, a client library, and a topic
// and a consumer group that do not exist yet.
type stage struct {
	*testing.T
	client     stockClient
	driver     *harness.Driver
	broker     *harness.Apogee
	nameServer string // What clients are given.
	topic      string
	group      string
}

func (c stockClient) newStage(t *testing.T, process *harness.Driver, broker *harness.Apogee) *stage {
	return &stage{
		T: t, client: c, driver: process, broker: broker,
		nameServer: broker.NameServer, topic: unique("topic"), group: unique("group"),
	}
}

func unique(prefix string) string { return prefix + "-" + rand.Text()[:8] }

// await checks the condition on the scenario's goroutine, so it may fail the test itself.
func (s *stage) await(what string, condition func() bool) {
	s.Helper()
	require.True(s, holdsInTime(condition), "waited %v for %s", patience, what)
}

func holdsInTime(condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// nextTick waits for the clock's next multiple of unit and returns it, so that
// it is later than all that has been stored, and no later than what follows.
func (s *stage) nextTick(unit time.Duration) time.Time {
	tick := time.Now().Truncate(unit).Add(unit)
	s.await("the clock", func() bool { return time.Now().After(tick) })
	return tick
}

// restartBroker stops the broker cleanly and starts it with further flags.
func (s *stage) restartBroker(flags ...string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	require.NoError(s, s.broker.Terminate(ctx))
	s.broker.Config.Flags = append(s.broker.Config.Flags, flags...)
	s.killAndRestartBroker()
}

func (s *stage) killAndRestartBroker() {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), longPatience)
	defer cancel()
	require.NoError(s, s.broker.Restart(ctx))
}

// subscription configures a consumer of the whole topic.
func (s *stage) subscription() driver.Config { return s.subscriptionTo("*") }

func (s *stage) subscriptionTo(tags string) driver.Config {
	return driver.Config{Subscriptions: map[string]string{s.topic: tags}}
}

// singleQueue creates the topic with one queue.
func (s *stage) singleQueue() driver.Queue {
	s.createTopic(1)
	return driver.Queue{Topic: s.topic, Broker: harness.BrokerName}
}

func (s *stage) messages(bodies ...string) []driver.Message {
	messages := make([]driver.Message, len(bodies))
	for i, body := range bodies {
		messages[i] = driver.Message{Topic: s.topic, Body: body}
	}
	return messages
}

func (s *stage) messageWith(body, property, value string) driver.Message {
	return driver.Message{Topic: s.topic, Body: body, Properties: map[string]string{property: value}}
}

// tagged returns a message for each tag, with the tag as its body.
func (s *stage) tagged(tags ...string) []driver.Message {
	messages := s.messages(tags...)
	for i, tag := range tags {
		messages[i].Tag = tag
	}
	return messages
}

// roundTrip sends the bodies and expects the consumer to get them and nothing else.
func (s *stage) roundTrip(from *producer, to *consumer, bodies ...string) {
	s.Helper()
	from.sendBodies(bodies...)
	to.expect(bodies...)
}

// listening returns a consumer that is already pulling the topic's only queue,
// so that a message which comes too early is seen too early.
func (s *stage) listening(from *producer) *consumer {
	s.Helper()
	s.singleQueue()
	consumer := s.pushConsumer(s.subscription())
	s.roundTrip(from, consumer, "warm-up")
	return consumer
}

func (s *stage) requireNotBefore(due time.Time, delivery driver.Delivery) {
	s.Helper()
	require.GreaterOrEqual(s, delivery.Time, due.UnixMilli(), "%q came early", delivery.Message.Body)
}

func numbered(prefix string, count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprintf("%s %d", prefix, i)
	}
	return bodies
}

func bodiesOf(deliveries []driver.Delivery) []string {
	bodies := make([]string, len(deliveries))
	for i, delivery := range deliveries {
		bodies[i] = delivery.Message.Body
	}
	return bodies
}
