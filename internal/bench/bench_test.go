package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/wire"
)

func startServer(t *testing.T) (address string, stop func()) {
	t.Helper()
	config := server.DefaultConfig()
	config.DataDir = t.TempDir()
	config.NameServerPort, config.BrokerPort, config.HTTPPort = 0, 0, 0
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(func() { s.Close() })
	t.Cleanup(stop)
	return fmt.Sprint(s.Addresses().NameServer), stop
}

func open(t *testing.T, target Target) *Topic {
	t.Helper()
	topic, err := Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	return topic
}

func freshTopic(t *testing.T, queues int) *Topic {
	t.Helper()
	address, _ := startServer(t)
	return open(t, Target{NameServer: address, Queues: queues})
}

func smallLoad(limit Limit) SendConfig {
	return SendConfig{Limit: limit, Connections: 3, InFlight: 8, BodySize: 100, BatchSize: 1}
}

func wantMessages(t *testing.T, result Result, err error, messages int64) {
	t.Helper()
	if err != nil || result.Messages != messages || result.Failed() != 0 {
		t.Fatalf("got %+v and error %v, want %d messages and no failure", result, err, messages)
	}
	if l := result.Latency; l.P50 > l.P99 || l.P99 > l.P999 || l.P999 > l.Max {
		t.Fatalf("the percentiles are out of order: %+v", l)
	}
}

func TestSendsSpreadEvenlyOverTheQueues(t *testing.T) {
	topic := freshTopic(t, 12)
	result, err := topic.Send(t.Context(), smallLoad(Limit{Messages: 600}))
	wantMessages(t, result, err, 600)
	ends, err := topic.endsOn(t.Context(), topic.brokers[0])
	if want := slices.Repeat([]int64{50}, 12); err != nil || !slices.Equal(ends, want) {
		t.Fatalf("the queues end at %v with error %v, want %v", ends, err, want)
	}
}

func TestDrainReadsExactlyWhatWasFilled(t *testing.T) {
	topic := freshTopic(t, maxPulls+6)
	// On one topic, so that the later backlogs do not start at 0.
	for _, load := range []struct{ batchSize, asked, want int64 }{{1, 3000, 3000}, {40, 1001, 1040}, {1, 1, 1}} {
		config := smallLoad(Limit{Messages: load.asked})
		config.BatchSize = int(load.batchSize)
		backlog, sent, err := topic.Fill(t.Context(), config)
		wantMessages(t, sent, err, load.want)
		drained, err := topic.Drain(t.Context(), backlog)
		wantMessages(t, drained, err, load.want)
	}
}

func TestLatencyTimesEveryMessage(t *testing.T) {
	for _, queues := range []int{1, 16} {
		config := LatencyConfig{Limit: Limit{Messages: 40}, BodySize: 100, Pause: time.Microsecond}
		result, err := freshTopic(t, queues).Latency(t.Context(), config)
		wantMessages(t, result, err, 40)
	}
}

func TestRefusedSendsAreCountedByCode(t *testing.T) {
	config := smallLoad(Limit{Messages: 2})
	config.BodySize = 5 << 20
	result, err := freshTopic(t, 1).Send(t.Context(), config)
	if err != nil || result.Messages != 0 || len(result.Failures) != 1 {
		t.Fatalf("got %+v and error %v, want only failures of one kind", result, err)
	}
	if f := result.Failures[0]; f.Code != wire.MessageIllegal || f.Messages != 2 || f.Remark == "" {
		t.Fatalf("got %+v, want 2 illegal messages and the reason", f)
	}
}

func TestDurationEndsARunWithEveryReplyCounted(t *testing.T) {
	// Fill fails unless the queues hold exactly what was counted.
	_, sent, err := freshTopic(t, 4).Fill(t.Context(), smallLoad(Limit{Duration: 50 * time.Millisecond}))
	if err != nil || sent.Elapsed < 50*time.Millisecond {
		t.Fatalf("got %+v and error %v", sent, err)
	}
}

func TestCancellingKeepsWhatWasMeasured(t *testing.T) {
	topic := freshTopic(t, 4)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	topic.OnProgress = func(p Progress) {
		if p.Messages > 0 {
			cancel()
		}
	}
	result, err := topic.Send(ctx, smallLoad(Limit{Duration: time.Minute}))
	if !errors.Is(err, context.Canceled) || result.Messages == 0 {
		t.Fatalf("got %+v and error %v, want some messages and the cancellation", result, err)
	}
	if err := topic.Close(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestLosingTheBrokerIsAnError(t *testing.T) {
	address, stop := startServer(t)
	topic := open(t, Target{NameServer: address, Queues: 4})
	topic.OnProgress = func(Progress) { stop() }
	if result, err := topic.Send(t.Context(), smallLoad(Limit{Duration: time.Minute})); err == nil {
		t.Fatalf("got %+v and no error", result)
	}
	if _, err := Open(t.Context(), Target{NameServer: address, Queues: 4}); err == nil || !strings.Contains(err.Error(), address) {
		t.Fatalf("got %v, want an error that names %s", err, address)
	}
}

func TestCloseKeepsOnlyANamedTopic(t *testing.T) {
	address, _ := startServer(t)
	for name, wantKept := range map[string]bool{"": false, "named": true} {
		topic := open(t, Target{NameServer: address, Topic: name, Queues: 2})
		result, err := topic.Latency(t.Context(), LatencyConfig{Limit: Limit{Messages: 1}, BodySize: 1})
		wantMessages(t, result, err, 1)
		if err := topic.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		if kept, err := topic.nameServer.hasTopic(t.Context(), topic.name); err != nil || kept != wantKept {
			t.Errorf("topic %s: kept is %v with error %v, want %v", topic.name, kept, err, wantKept)
		}
	}
	if again := open(t, Target{NameServer: address, Topic: "named", Queues: 9}); again.brokers[0].queues != 2 {
		t.Errorf("an existing topic has %d queues, want its own 2", again.brokers[0].queues)
	}
}

func TestOneWaySendsAreCountedAtTheBroker(t *testing.T) {
	result, err := freshTopic(t, 4).SendOneWay(t.Context(), smallLoad(Limit{Messages: 101}))
	wantMessages(t, result, err, 101)
}

func TestArrivalsLeaveOutWhatNeverCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := Result{Messages: 10, Elapsed: time.Second}
		result, err := AwaitArrivals(t.Context(), sent, 0, func(context.Context) (int64, error) { return 7, nil })
		if err != nil || result.Messages != 7 || result.Missing != 3 || result.Rate != 7 {
			t.Errorf("got %+v and error %v, want 7 messages a second and 3 missing", result, err)
		}
	})
}

func TestABacklogIsBroadcastAndSearched(t *testing.T) {
	topic := freshTopic(t, 4)
	backlog, result, err := topic.Fill(t.Context(), smallLoad(Limit{Messages: 50}))
	wantMessages(t, result, err, 50)
	result, err = topic.Broadcast(t.Context(), backlog, 3)
	wantMessages(t, result, err, 150)

	messages, err := topic.List(t.Context(), backlog)
	if err != nil {
		t.Fatal(err)
	}
	result, err = topic.Lookup(t.Context(), smallLoad(Limit{Messages: 50}), messages)
	wantMessages(t, result, err, 50)
	mislabelled := []Stored{{Key: messages[0].Key, position: messages[1].position}}
	if _, err := topic.Lookup(t.Context(), smallLoad(Limit{Messages: 1}), mislabelled); err == nil {
		t.Error("a search that found another message has passed")
	}
}
