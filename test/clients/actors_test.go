package clients

import (
	"cmp"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// actor is a client object that lives in a driver. A failed call fails the test.
type actor struct {
	*stage
	name   string
	closed bool
}

// open starts a client that is closed when the scenario ends.
func (s *stage) open(kind string, config driver.Config) *actor {
	s.Helper()
	a, err := s.tryOpen(kind, config)
	require.NoError(s, err, "open a %s", kind)
	return a
}

func (s *stage) tryOpen(kind string, config driver.Config) (*actor, error) {
	config.Name, config.NameServer, config.Broker = cmp.Or(config.Name, unique(kind)), s.nameServer, s.broker.Broker
	config.Group = cmp.Or(config.Group, s.group)
	if err := s.driver.Call("Driver.Open"+kind, config, &driver.None{}); err != nil {
		return nil, err
	}
	a := &actor{stage: s, name: config.Name}
	s.Cleanup(a.close)
	return a, nil
}

func ask[Result any](a *actor, method string, argument any) Result {
	a.Helper()
	var result Result
	require.NoError(a, a.try(method, argument, &result), method)
	return result
}

func (a *actor) tell(method string, argument any) {
	a.Helper()
	ask[driver.None](a, method, argument)
}

func (a *actor) try(method string, argument, result any) error {
	return a.driver.Call(a.name+"."+method, argument, result)
}

func (a *actor) close() {
	if !a.closed {
		a.closed = true
		a.tell("Close", driver.None{})
	}
}

type producer struct{ *actor }

func (s *stage) producer() *producer { return s.producerWith(driver.Config{}) }

func (s *stage) producerWith(config driver.Config) *producer {
	config.Group = "producers"
	return &producer{s.open("Producer", config)}
}

func (p *producer) send(mode driver.Mode, messages ...driver.Message) []driver.Receipt {
	p.Helper()
	return ask[[]driver.Receipt](p.actor, "Send", driver.Send{Mode: mode, Messages: messages})
}

func (p *producer) sendBodies(bodies ...string) []driver.Receipt {
	p.Helper()
	return p.send(driver.Sync, p.messages(bodies...)...)
}

func (p *producer) trySend(mode driver.Mode, messages ...driver.Message) error {
	return p.try("Send", driver.Send{Mode: mode, Messages: messages}, new([]driver.Receipt))
}

func (p *producer) transact(outcome driver.Outcome, messages ...driver.Message) []driver.Receipt {
	p.Helper()
	return ask[[]driver.Receipt](p.actor, "Send", driver.Send{Mode: driver.Transaction, Messages: messages, Outcome: outcome})
}

// checkBacks delivers the messages that the broker asks the producer about.
func (p *producer) checkBacks() *consumer { return &consumer{p.actor} }

func (p *producer) recall(sent driver.Receipt) (id string, err error) {
	err = p.try("Recall", driver.Recall{Topic: p.topic, Handle: sent.RecallHandle}, &id)
	return id, err
}

// consumer is a push or lite-pull consumer.
type consumer struct{ *actor }

func (s *stage) pushConsumer(config driver.Config) *consumer {
	return &consumer{s.open("PushConsumer", config)}
}

func (s *stage) litePullConsumer(config driver.Config) *consumer {
	return &consumer{s.open("LitePullConsumer", config)}
}

func (c *consumer) poll() []driver.Delivery {
	c.Helper()
	return ask[[]driver.Delivery](c.actor, "Poll", driver.None{})
}

// receiveUntil gathers deliveries until they satisfy enough, and then until a
// poll comes back empty, so that a surplus shows.
func (c *consumer) receiveUntil(enough func(bodies []string) bool) []driver.Delivery {
	c.Helper()
	var got []driver.Delivery
	inTime := holdsInTime(func() bool {
		polled := c.poll()
		got = append(got, polled...)
		return len(polled) == 0 && enough(bodiesOf(got))
	})
	require.True(c, inTime, "after %v the consumer has only %.40q", patience, bodiesOf(got))
	return got
}

func (c *consumer) receive(count int) []driver.Delivery {
	c.Helper()
	return c.receiveUntil(func(bodies []string) bool { return len(bodies) >= count })
}

// expect waits for exactly these bodies, in any order, and returns their deliveries by body.
func (c *consumer) expect(bodies ...string) map[string]driver.Delivery {
	c.Helper()
	got := c.receive(len(bodies))
	require.ElementsMatch(c, bodies, bodiesOf(got))
	byBody := make(map[string]driver.Delivery, len(got))
	for _, delivery := range got {
		byBody[delivery.Message.Body] = delivery
	}
	return byBody
}

func (c *consumer) offsetAt(queue driver.Queue, unixMilli int64) int64 {
	c.Helper()
	return ask[int64](c.actor, "OffsetAt", driver.Moment{Queue: queue, Time: unixMilli})
}

type puller struct {
	*actor
	queue driver.Queue
}

func (s *stage) puller(queue driver.Queue, tags string) *puller {
	return &puller{s.open("PullConsumer", s.subscriptionTo(tags)), queue}
}

func (p *puller) pull(offset int64, limit int) driver.Pulled {
	p.Helper()
	return ask[driver.Pulled](p.actor, "Pull", driver.Pull{From: driver.Position{Queue: p.queue, Offset: offset}, Limit: limit})
}

type admin struct{ *actor }

func (s *stage) admin() *admin { return &admin{s.open("Admin", driver.Config{})} }

func (a *admin) topics() []string { return ask[[]string](a.actor, "Topics", driver.None{}) }

func (a *admin) queueCount() int { return ask[int](a.actor, "QueueCount", a.topic) }

// retryLimits returns every group's limit by its name.
func (a *admin) retryLimits() map[string]int {
	limits := map[string]int{}
	for _, group := range ask[[]driver.Group](a.actor, "Groups", driver.None{}) {
		limits[group.Name] = group.RetryLimit
	}
	return limits
}

func (a *admin) find(query driver.Query) []string {
	a.Helper()
	query.Topic = a.topic
	return bodiesOf(ask[[]driver.Delivery](a.actor, "Find", query))
}
