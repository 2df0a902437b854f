package bench

import (
	"context"
	"testing"
	"time"
)

func mustEnds(t *testing.T, topic *Topic) Ends {
	t.Helper()
	ends, err := topic.Ends(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return ends
}

func TestTimedSendsReachTheQueuesOnlyWhenDue(t *testing.T) {
	topic := freshTopic(t, 4)
	from, load := mustEnds(t, topic), smallLoad(Limit{Messages: 300})
	for _, config := range []TimedConfig{
		{SendConfig: load, Ahead: time.Hour, Spread: 24 * time.Hour},
		{SendConfig: load, From: time.Now().Add(time.Hour)},
	} {
		result, err := topic.SendTimed(t.Context(), config)
		wantMessages(t, result, err, 300)
	}
	if queued := mustEnds(t, topic).since(from); queued != 0 {
		t.Fatalf("%d messages are in their queues an hour early", queued)
	}
	result, err := topic.SendTimed(t.Context(), TimedConfig{SendConfig: load, From: time.Now(), Ahead: 100 * time.Millisecond})
	wantMessages(t, result, err, 300)
	if growth, err := topic.AwaitGrowth(t.Context(), from, 300, patience); err != nil || growth.Messages != 300 {
		t.Fatalf("got %+v and error %v, want 300 messages", growth, err)
	}
}

func TestGrowthIsWhatTheQueuesHold(t *testing.T) {
	topic := freshTopic(t, 4)
	from := mustEnds(t, topic)
	result, err := topic.Send(t.Context(), smallLoad(Limit{Messages: 10}))
	wantMessages(t, result, err, 10)
	if growth, err := topic.AwaitGrowth(t.Context(), from, 11, time.Millisecond); err != nil || growth.Messages != 10 {
		t.Errorf("got %+v and error %v, want the 10 that came", growth, err)
	}
	if _, err := topic.AwaitGrowth(t.Context(), from, 9, time.Millisecond); err == nil {
		t.Error("a message too many is no error")
	}
}

func TestEveryTransactionIsCommitted(t *testing.T) {
	topic := freshTopic(t, 4)
	from := mustEnds(t, topic)
	result, err := topic.Transact(t.Context(), smallLoad(Limit{Messages: 500}))
	wantMessages(t, result, err, 500)
	if queued := mustEnds(t, topic).since(from); queued != 500 || result.Missing != 0 {
		t.Fatalf("the queues hold %d messages and %d are uncommitted, want 500 and 0", queued, result.Missing)
	}
}

func TestLatenessTimesEveryTimer(t *testing.T) {
	config := LatenessConfig{SendConfig: smallLoad(Limit{Messages: 200}), Rate: 2000, Ahead: 50 * time.Millisecond}
	result, err := freshTopic(t, 4).Lateness(t.Context(), config)
	wantMessages(t, result, err, 200)
	if result.Early != 0 {
		t.Fatalf("%d timers came early", result.Early)
	}
}

func TestEarlyTimersAreCounted(t *testing.T) {
	result, err := new(Topic).measure(t.Context(), func(_ context.Context, m *meter) error {
		for _, lateness := range []time.Duration{-time.Second, 0, -time.Millisecond, time.Minute} {
			m.succeed(1, 0, lateness)
		}
		return nil
	})
	if err != nil || result.Early != 2 || result.Earliest != time.Second {
		t.Fatalf("got %+v and error %v, want 2 early by at most a second", result, err)
	}
}

func TestStopEndsARun(t *testing.T) {
	stop := make(chan struct{})
	close(stop)
	result, err := freshTopic(t, 1).Send(t.Context(), smallLoad(Limit{Duration: time.Minute, Stop: stop}))
	wantMessages(t, result, err, 0)
}
