package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func fixed(l Levels) Source { return func(context.Context) (Levels, error) { return l, nil } }

func scraped(s *Set, source Source) string {
	reply := httptest.NewRecorder()
	s.Handler(source, slog.New(slog.DiscardHandler)).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}

func requireLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

func TestSeriesAreCappedAndStillAddUp(t *testing.T) {
	s := New()
	var levels Levels
	for i := range MaxSeries + 3 {
		s.Sent(fmt.Sprint("t", i), 2, 10)
		levels.Lags = append(levels.Lags, Lag{Group: fmt.Sprint("g", i), Topic: "t", Messages: int64(i)})
	}
	text := scraped(s, fixed(levels))
	requireLines(t, text, `apogee_sent_messages_total{topic="(other)"} 6`, `apogee_sent_bytes_total{topic="t0"} 10`,
		`apogee_lag_messages{group="(other)",topic="(other)"} 3`, fmt.Sprintf(`apogee_lag_messages{group="g%d",topic="t"} %[1]d`, MaxSeries+2))
	for _, name := range []string{"apogee_sent_messages_total{", "apogee_lag_messages{"} {
		if got := strings.Count(text, name); got != MaxSeries+1 {
			t.Errorf("%s has %d series", name, got)
		}
	}
}

func TestCountersAreServedWhenLevelsFail(t *testing.T) {
	s := New()
	s.Refused("connections")
	failing := func(context.Context) (Levels, error) { return Levels{}, errors.New("damaged") }
	requireLines(t, scraped(s, failing), `apogee_refused_total{limit="connections"} 1`)
}

func TestSamplesFollowTrafficAndForecastTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := New(), time.Now()
		go s.Watch(t.Context(), func(context.Context) (Levels, error) {
			return Levels{DiskRoom: 10_000_000 - 1000*int64(time.Since(began).Seconds())}, nil
		})
		time.Sleep(time.Second / 2)
		for range 1000 {
			s.Sent("orders", 50, 500)
			s.Committed(time.Millisecond)
			time.Sleep(time.Second)
		}
		samples := s.Samples()
		if last := samples[len(samples)-1]; last.Sent != 50 || last.SentBytes != 500 || last.CommitP50 < 0.0008 || last.CommitP99 > 0.0016 || last.SyncP99 != 0 {
			t.Errorf("the last sample is %+v", last)
		}
		if rate, left := s.SendRate("orders"), UntilFull(samples); math.Abs(rate-50) > 0.1 || left != 9000 {
			t.Errorf("%v messages a second, and the disk is full in %v s; want 50 and 9000", rate, left)
		}

		time.Sleep(idleLife + time.Minute)
		if len(s.Samples()) != keptSamples || len(s.sent.counts()) != 0 {
			t.Errorf("%d samples and the idle series %v are kept", len(s.Samples()), s.sent.counts())
		}
	})
}

func TestCountingAllocatesNothing(t *testing.T) {
	s := New()
	s.Delivered("billing", "orders", 1, 1)
	if allocations := testing.AllocsPerRun(10, func() { s.Delivered("billing", "orders", 1, 1) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
