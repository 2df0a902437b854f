package clients

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// resetPause is how long push consumers stand still when they are told of a reset.
const resetPause = 10 * time.Second

// awaitPulling waits until the group's members pull the given numbers of the topic's queues, in any order.
func (s *stage) awaitPulling(counts ...int) {
	s.Helper()
	s.await("the members to take their queues", func() bool {
		var list struct {
			Members []struct {
				Subscriptions []struct {
					Topic  string
					Queues []int
				}
			}
		}
		s.get("groups/"+s.group+"/members", &list)
		var pulled []int
		for _, m := range list.Members {
			for _, subscription := range m.Subscriptions {
				if subscription.Topic == s.topic {
					pulled = append(pulled, len(subscription.Queues))
				}
			}
		}
		slices.Sort(pulled)
		return slices.Equal(pulled, counts)
	})
}

// inGroup returns the stage with another group.
func (s *stage) inGroup(name string) *stage {
	other := *s
	other.group = unique(name)
	return &other
}

func resetWithConsumersRunning(s *stage) {
	s.createTopic(2)
	bodies := numbered("message", 6)
	s.producer().sendBodies(bodies...)
	orderly := s.subscription()
	orderly.Orderly = true
	consumers := []*consumer{s.inGroup("push").pushConsumer(s.subscription()), s.inGroup("orderly").pushConsumer(orderly)}
	if s.client.has(litePullSubscriptions) {
		consumers = append(consumers, s.inGroup("lite").litePullConsumer(s.subscription()))
	}
	for _, c := range consumers {
		c.expect(bodies...)
		s.apogee("", "group", "reset", c.group, s.topic, "--to", "start", "--yes")
	}
	time.Sleep(resetPause)
	for _, c := range consumers {
		c.expect(bodies...)
	}
}

func pauseAndResume(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	s.apogee("", "group", "pause", s.group)
	producer.sendBodies("while paused")
	for range 5 {
		require.Empty(s, consumer.poll())
	}
	s.apogee("", "group", "resume", s.group)
	consumer.expect("while paused")
}

// The Go client keeps the lock of a queue that it gives up, which would stop the queue for a minute.
func orderlyConsumersScaleOut(s *stage) {
	s.createTopic(2)
	config := s.subscription()
	config.Orderly = true
	producer, first := s.producer(), s.pushConsumer(config)
	s.roundTrip(producer, first, "one", "two")
	second := s.pushConsumer(config)
	s.awaitPulling(1, 1)
	producer.sendBodies("three", "four")
	require.ElementsMatch(s, []string{"three", "four"}, bodiesOf(slices.Concat(first.receive(1), second.receive(1))))
}

func twinsShare(s *stage) {
	elsewhere := *s
	elsewhere.driver = s.client.startDriver(s.T)
	for _, orderly := range []bool{false, true} {
		s.topic, s.group = unique("topic"), unique("group")
		elsewhere.group = s.group
		s.createTopic(4)
		config := s.subscription()
		config.Name, config.Orderly, config.VIP = unique("twin"), orderly, orderly && s.client.has(vipChannel)
		twins := []*consumer{s.pushConsumer(config), elsewhere.pushConsumer(config)}
		s.awaitPulling(2, 2)
		bodies := numbered("message", 8)
		s.producer().sendBodies(bodies...)
		require.ElementsMatch(s, bodies, bodiesOf(slices.Concat(twins[0].receive(4), twins[1].receive(4))))
	}
}

// requireEachGetsItsOwn sends each of two members what it subscribes to, with a
// message that fails twice and then becomes a dead letter.
func (s *stage) requireEachGetsItsOwn(kinds ...driver.Message) {
	var consumers []*consumer
	for _, kind := range kinds {
		consumers = append(consumers, s.pushConsumer(driver.Config{
			Subscriptions: map[string]string{kind.Topic: kind.Tag}, FailOn: []string{kind.Tag + " 0"}, MaxRetries: 1,
		}))
	}
	producer := s.producer()
	for _, kind := range kinds {
		for _, kind.Body = range numbered(kind.Tag, defaultQueues) {
			producer.send(driver.Sync, kind)
		}
	}
	for i, kind := range kinds {
		for body, delivery := range consumers[i].expect(append(numbered(kind.Tag, defaultQueues), kind.Tag+" 0")...) {
			require.Equal(s, kind.Topic, delivery.Message.Topic)
			require.Equal(s, strings.HasSuffix(body, " 0"), delivery.Retries == 1, "%s has had %d retries", body, delivery.Retries)
		}
	}
}

func membersWithDifferentTopics(s *stage) {
	s.requireEachGetsItsOwn(driver.Message{Topic: s.topic, Tag: "A"}, driver.Message{Topic: unique("other"), Tag: "B"})
}

func membersWithDifferentTags(s *stage) {
	s.requireEachGetsItsOwn(driver.Message{Topic: s.topic, Tag: "A"}, driver.Message{Topic: s.topic, Tag: "B"})
}

func orderlyMembersWithDifferentTags(s *stage) {
	s.singleQueue()
	older, newer := s.subscriptionTo("A"), s.subscriptionTo("A||B")
	older.Orderly, newer.Orderly = true, true
	older.Name, newer.Name = unique("a"), unique("b")
	producer, old := s.producer(), s.pushConsumer(older)
	s.awaitPulling(1)
	updated := s.pushConsumer(newer)
	s.awaitPulling(0, 1)

	producer.send(driver.Sync, s.tagged("B", "A")...)
	for range 5 {
		require.Empty(s, old.poll())
	}
	old.close()
	require.Equal(s, []string{"B", "A"}, bodiesOf(updated.receive(2)))
}
