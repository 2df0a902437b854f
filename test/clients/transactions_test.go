package clients

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// The two spellings of the time before a first check-back.
const (
	apacheImmunity = "CHECK_IMMUNITY_TIME_IN_SECONDS"
	onsImmunity    = "CheckImmunityTimeInSeconds"

	defaultImmunity = 6 * time.Second
)

// A rollback that was lost would show as a check-back, ahead of that of the last message.
func transactionsCommitAndRollBack(s *stage) {
	producer := s.producerWith(driver.Config{CheckOutcome: driver.Commit})
	consumer := s.listening(producer)
	producer.transact(driver.Rollback, s.messageWith("rolled back", apacheImmunity, "2"))
	receipt := producer.transact(driver.Commit, s.messageWith("committed", apacheImmunity, "2"))[0]
	producer.transact(driver.Unknown, s.messageWith("last", apacheImmunity, "2"))

	require.Equal(s, receipt.ID, consumer.expect("committed", "last")["committed"].Receipt.ID)
	producer.checkBacks().expect("last")
}

func checkBackCommits(s *stage) {
	producer := s.producerWith(driver.Config{CheckOutcome: driver.Commit})
	consumer := s.listening(producer)
	spellings := []string{apacheImmunity, onsImmunity}
	start, ids := time.Now(), map[string]string{}
	for _, spelling := range spellings {
		ids[spelling] = producer.transact(driver.Unknown, s.messageWith(spelling, spelling, "1"))[0].ID
	}

	checks, got := producer.checkBacks().expect(spellings...), consumer.expect(spellings...)
	for spelling, id := range ids {
		check := checks[spelling]
		s.requireNotBefore(start.Add(time.Second), check)
		require.Less(s, check.Time, start.Add(defaultImmunity).UnixMilli(), spelling)
		require.Equal(s, []string{id, s.topic}, []string{check.Receipt.ID, check.Message.Topic})
		s.requireNotBefore(time.UnixMilli(check.Time), got[spelling])
		require.Equal(s, id, got[spelling].Receipt.ID)
	}
}

func checkBackRollsBack(s *stage) {
	producer := s.producerWith(driver.Config{CheckOutcome: driver.Rollback})
	consumer := s.listening(producer)
	producer.transact(driver.Unknown, s.messageWith("rolled back", apacheImmunity, "1"))
	producer.checkBacks().expect("rolled back")

	s.await("the transaction to be settled", func() bool { return s.openTransactions() == 0 })
	s.roundTrip(producer, consumer, "ordinary")
}

func timedTransaction(s *stage) {
	producer := s.producer()
	consumer := s.listening(producer)
	due := time.Now().Add(time.Second)
	producer.transact(driver.Rollback, s.dueAt("rolled back", due))
	producer.transact(driver.Commit, s.dueAt("committed", due))
	s.requireNotBefore(due, consumer.expect("committed")["committed"])
}
