package clients

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

const fortyDays = 40 * 24 * time.Hour

// shortLevels also make retries quick: the first takes the third level, and each further one the next.
var shortLevels = []string{"--delay-levels", "200ms 400ms 600ms 800ms"}

// timed is a message with the least time that it must take.
type timed struct {
	message driver.Message
	delay   time.Duration
}

func (s *stage) atLevel(body string, level int) driver.Message {
	return driver.Message{Topic: s.topic, Body: body, DelayLevel: level}
}

// dueAt uses the client's own way to name a time: for ONS, setStartDeliverTime.
func (s *stage) dueAt(body string, due time.Time) driver.Message {
	return driver.Message{Topic: s.topic, Body: body, DeliverAt: due.UnixMilli()}
}

// requireDelays sends the messages and expects each once, with its id, and none before its delay from start.
func (s *stage) requireDelays(from *producer, to *consumer, start time.Time, cases ...timed) {
	s.Helper()
	bodies, ids := make([]string, len(cases)), make([]string, len(cases))
	for i, c := range cases {
		bodies[i], ids[i] = c.message.Body, from.send(driver.Sync, c.message)[0].ID
	}
	got := to.expect(bodies...)
	for i, c := range cases {
		s.requireNotBefore(start.Add(c.delay), got[bodies[i]])
		require.Equal(s, ids[i], got[bodies[i]].Receipt.ID)
		require.Equal(s, s.topic, got[bodies[i]].Message.Topic)
	}
}

func defaultDelayLevels(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	producer.send(driver.Sync, s.atLevel("in two hours", 18))
	s.requireDelays(producer, consumer, time.Now(), timed{s.atLevel("first level", 1), time.Second})
}

func operatorsDelayLevels(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	s.requireDelays(producer, consumer, time.Now(),
		timed{s.atLevel("past the last level", 18), 800 * time.Millisecond},
		timed{s.atLevel("second level", 2), 400 * time.Millisecond},
		timed{s.atLevel("first level", 1), 200 * time.Millisecond})
}

func timers(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	start := time.Now()
	s.requireDelays(producer, consumer, start,
		timed{s.messageWith("seconds", "TIMER_DELAY_SEC", "1"), time.Second},
		timed{s.messageWith("milliseconds", "TIMER_DELAY_MS", "750"), 750 * time.Millisecond},
		timed{s.dueAt("a time", start.Add(1234*time.Millisecond)), 1234 * time.Millisecond},
		timed{s.dueAt("a past time", start.Add(-time.Hour)), 0})
}

func fortyDaysIsTheLimit(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	limit := time.Now().Add(fortyDays)
	require.ErrorContains(s, producer.trySend(driver.Sync, s.dueAt("too far", limit.Add(time.Hour))), "40 days")
	producer.send(driver.Sync, s.dueAt("at the limit", limit))
	s.roundTrip(producer, consumer, "ordinary")
}

func recall(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	due := time.Now().Add(5 * time.Second) // Time for the recall even on a busy machine.
	sent := producer.send(driver.Sync, s.dueAt("recalled", due), s.dueAt("kept", due))

	id, err := producer.recall(sent[0])
	require.NoError(s, err)
	require.Equal(s, sent[0].ID, id)
	consumer.expect("kept")

	_, err = producer.recall(sent[1])
	require.ErrorContains(s, err, "delivered")
}

func findPendingTimer(s *stage) {
	s.singleQueue()
	message := s.dueAt("pending", time.Now().Add(time.Hour))
	message.Key = "order-1"
	receipt := s.producer().send(driver.Sync, message)[0]

	admin := s.admin()
	for _, query := range []driver.Query{{Key: message.Key}, {ID: receipt.ID}, {OffsetID: receipt.OffsetID}} {
		require.Equal(s, []string{"pending"}, admin.find(query), "%+v", query)
	}
	require.Zero(s, s.storedMessages(1))
}
