//go:build java

package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/harness"
)

// These are the three experiments of docs/duplicates.md, with Java's consumer.

// scale is how long a second of an experiment lasts.
type scale time.Duration

func (c scale) of(seconds int) time.Duration { return time.Duration(seconds) * time.Duration(c) }
func (c scale) millis(seconds int) string    { return strconv.FormatInt(c.of(seconds).Milliseconds(), 10) }

// onTime returns the outcome of an experiment. A run in which the machine fell
// behind the script says nothing of the broker, and is made again at half the pace.
func onTime(s *stage, second scale, experiment func(*stage, scale) (outcome []string, late bool)) []string {
	for ; ; second *= 2 {
		if outcome, late := experiment(s.anew(), second); !late {
			return outcome
		}
		s.Logf("the run fell behind with seconds of %v", time.Duration(second))
	}
}

func TestAutoCommitHappensAtAPoll(t *testing.T) {
	require.Equal(t, []string{
		"at 0 s: 0 finished, 0 committed",
		"at 20 s: 20 finished, 0 committed",
		"at 40 s: 40 finished, 40 committed",
		"at 60 s: 60 finished, 40 committed",
		"at 80 s: 80 finished, 80 committed",
		"at 100 s: 100 finished, 80 committed",
		"at 120 s: 120 finished, 120 committed",
	}, onTime(newStage(t), scale(100*time.Millisecond), autoCommit))
}

func autoCommit(s *stage, second scale) (outcome []string, late bool) {
	const polls, perPoll, slack = 7, 20, 9
	s.createTopic(1)
	s.fill(1, numbered(0, polls*perPoll, ""))
	consumer := s.open("Consumer", s.memberSettings(settings{"max.poll.records": fmt.Sprint(perPoll), "auto.commit.interval.ms": second.millis(30)})).subscribe()
	defer consumer.close()
	var joined time.Time // The interval starts then.
	for finished := 0; finished < polls*perPoll; {
		require.NoError(s, s.ctx.Err())
		got := call[polled](consumer, "Poll", nil)
		if len(got.Changes) > 0 {
			joined = time.UnixMilli(got.Changes[0].Time)
		}
		if len(got.Records) == 0 {
			continue
		}
		// One second for each record, so that finished also tells the time.
		if time.Since(joined) > second.of(finished+slack) {
			return nil, true
		}
		outcome = append(outcome, fmt.Sprintf("at %d s: %d finished, %d committed", finished, got.Records[0].Offset, call[int](consumer, "Committed", s.name)))
		finished += len(got.Records)
		time.Sleep(time.Until(joined.Add(second.of(finished))))
	}
	return outcome, false
}

func TestAKillRepeatsWhatWasNotCommitted(t *testing.T) {
	const batch = 500
	s := newStage(t)
	doomed, err := startJVM()
	require.NoError(t, err)
	defer doomed.Kill()
	// The second group has committed its batch at the kill. The first has not,
	// which is the same to the broker whether it has finished 200 records or all.
	stages, quick := []*stage{s, s.anew()}, settings{"session.timeout.ms": "10000"}
	var members []*object
	for _, s := range stages {
		s.createTopic(1)
		s.fill(1, numbered(0, batch+1, ""))
		members = append(members, s.openIn(doomed, "Consumer", s.memberSettings(quick)).subscribe())
	}
	for _, m := range members {
		require.Len(t, m.nextBatch(), batch)
	}
	call[any](members[1], "Commit", nil)
	doomed.Kill()

	heirs := []*member{stages[0].join(java{}, eager, ""), stages[1].join(java{}, eager, "")}
	require.Equal(t, values(numbered(0, batch+1, "")), awaitValues(s, batch+1, heirs[0]))
	require.Equal(t, values(numbered(batch, 1, "")), awaitValues(s, 1, heirs[1]))
}

// approach is one way to work through 11 records of 30 s each.
type approach struct {
	perPoll, limitSeconds, workers int
	dedup                          bool
}

func TestABatchOutlastsThePollLimit(t *testing.T) {
	t.Parallel()
	const fails = "1 to 11 took 330 s; the commit fails"
	for name, test := range map[string]struct {
		approach
		outcome []string
	}{
		"AsItIs":       {approach{500, 300, 1, false}, []string{fails, fails, fails, "33 calls"}},
		"FewerRecords": {approach{6, 300, 1, false}, []string{"1 to 6 took 180 s; committed", "7 to 11 took 150 s; committed", "11 calls"}},
		"InParallel":   {approach{500, 300, 4, false}, []string{"1 to 11 took 90 s; committed", "11 calls"}},
		"LongerLimit":  {approach{500, 600, 1, false}, []string{"1 to 11 took 330 s; committed", "11 calls"}},
		"Dedup":        {approach{500, 300, 1, true}, []string{fails, "1 to 11 took 0 s; committed", "11 calls"}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, test.outcome, onTime(newStage(t), scale(10*time.Millisecond), test.try))
		})
	}
}

func (a approach) try(s *stage, second scale) (outcome []string, late bool) {
	const records, secondsEach, mostPolls = 11, 30, 3
	s.createTopic(1)
	s.fill(1, numbered(1, records, ""))
	consumer := s.open("Consumer", s.memberSettings(settings{
		"enable.auto.commit": "false", "max.poll.records": fmt.Sprint(a.perPoll), "max.poll.interval.ms": second.millis(a.limitSeconds),
	})).subscribe()
	defer consumer.close()

	var handled []string
	done := false
	for !done && len(outcome) < mostPolls {
		require.NoError(s, s.ctx.Err())
		polledAt := time.Now()
		batch := values(call[polled](consumer, "Poll", nil).Records)
		if len(batch) == 0 {
			continue
		}
		work := slices.DeleteFunc(slices.Clone(batch), func(value string) bool { return a.dedup && slices.Contains(handled, value) })
		handled = append(handled, work...)
		seconds := (len(work) + a.workers - 1) / a.workers * secondsEach
		time.Sleep(second.of(seconds))
		if seconds > a.limitSeconds {
			s.awaitEmptyGroup() // The client's own thread may be late to notice.
		}
		err := consumer.try("Commit")
		if seconds <= a.limitSeconds && time.Since(polledAt) >= second.of(a.limitSeconds) {
			return nil, true
		}
		last, result := batch[len(batch)-1], "committed"
		if done = err == nil && last == fmt.Sprint(records); err != nil {
			require.ErrorContains(s, err, "CommitFailedException")
			result = "the commit fails"
		}
		outcome = append(outcome, fmt.Sprintf("%s to %s took %d s; %s", batch[0], last, seconds, result))
	}
	if !done && s.broker != nil {
		s.requireDiagnosis("max.poll.interval.ms")
	}
	return append(outcome, fmt.Sprint(len(handled), " calls")), false
}

func (s *stage) awaitEmptyGroup() {
	s.Helper()
	admin := s.admin()
	harness.Until(s, patience, "the member has left", func() error {
		groups, err := admin.DescribeGroups(s.ctx, s.name)
		return errors.Join(err, unless(groups[s.name].State == "Empty", groups))
	})
}

// requireDiagnosis looks in the doctor's finding about the stage's group.
func (s *stage) requireDiagnosis(text string) {
	s.Helper()
	printed, err := s.apogee("doctor", "--json")
	require.Error(s, err, "the doctor has found nothing")
	require.Regexp(s, fmt.Sprintf(`"group":"\Q%s\E".*\Q%s\E`, s.name, text), printed)
}
