package clients

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func pull(s *stage) {
	queue := s.singleQueue()
	bodies := numbered("message", 5)
	s.producer().sendBodies(bodies...)
	puller := s.puller(queue, "*")

	pulled := puller.pull(1, 3)
	require.Equal(s, bodies[1:4], bodiesOf(pulled.Deliveries))
	require.Equal(s, []int64{4, 0, 5}, []int64{pulled.Next, pulled.Min, pulled.Max})

	require.Equal(s, bodies[4:], bodiesOf(puller.pull(pulled.Next, 3).Deliveries))

	pastTheEnd := puller.pull(99, 3)
	require.True(s, pastTheEnd.OffsetIllegal)
	require.EqualValues(s, 5, pastTheEnd.Next)
}

// Clients filter again, which hides a broker that matches by hash, unless the
// false match takes the only place in the reply.
func pullFiltersByExactTag(s *stage) {
	queue := s.singleQueue()
	s.producer().send(driver.Sync, s.tagged("BB", "Aa")...)
	require.Equal(s, []string{"Aa"}, bodiesOf(s.puller(queue, "Aa").pull(0, 1).Deliveries))
}

func litePullSubscribes(s *stage) {
	producer := s.producer()
	producer.send(driver.Sync, s.tagged("TagC", "TagA", "TagC", "TagB")...)
	config := s.subscriptionTo("TagA||TagB")
	config.FromFirst = true
	consumer := s.litePullConsumer(config)
	consumer.expect("TagA", "TagB")

	producer.send(driver.Sync, s.tagged("TagC", "TagB")...)
	consumer.expect("TagB")
}

// The commit is a one-way request, and the connection closes right behind it.
func litePullCommits(s *stage) {
	queue := s.singleQueue()
	producer, first := s.producer(), s.litePullConsumer(driver.Config{Assign: &queue})
	s.roundTrip(producer, first, "one", "two")
	first.tell("Commit", s.topic)
	first.close()
	s.awaitCommitted(1, 2)

	producer.sendBodies("three")
	s.litePullConsumer(driver.Config{Assign: &queue}).expect("three")
}

func litePullSeeks(s *stage) {
	queue := s.singleQueue()
	bodies := numbered("message", 5)
	producer := s.producer()
	producer.sendBodies(bodies...)
	consumer := s.litePullConsumer(driver.Config{Assign: &queue})
	require.Equal(s, bodies, bodiesOf(consumer.receive(len(bodies))))

	consumer.tell("Seek", driver.Position{Queue: queue, Offset: 3})
	// Some clients seek only when their held pull returns, and may deliver what it brings.
	producer.sendBodies("wake-up")
	again := consumer.receiveUntil(func(got []string) bool { return slices.Contains(got, bodies[4]) })
	require.Equal(s, bodies[3:], slices.DeleteFunc(bodiesOf(again), func(body string) bool { return body == "wake-up" }))
}

func searchByTime(s *stage) {
	queue := s.singleQueue()
	producer := s.producer()
	before := s.nextTick(time.Millisecond)
	producer.sendBodies(numbered("earlier", 3)...)
	between := s.nextTick(time.Millisecond)
	producer.sendBodies(numbered("later", 2)...)
	after := s.nextTick(time.Millisecond)

	consumer := s.litePullConsumer(driver.Config{Assign: &queue})
	require.EqualValues(s, 0, consumer.offsetAt(queue, before.UnixMilli()))
	require.EqualValues(s, 3, consumer.offsetAt(queue, between.UnixMilli()))
	require.EqualValues(s, 5, consumer.offsetAt(queue, after.UnixMilli()))
}
