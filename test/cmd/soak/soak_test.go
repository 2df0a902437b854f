//go:build linux

package main

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheLedgerFindsEachFault(t *testing.T) {
	due := time.Unix(1000, 0)
	for name, scene := range map[string]struct {
		deliver func(l *ledger, body []byte)
		want    tally
	}{
		"once": {func(l *ledger, body []byte) { l.receive(body, due, nil) }, tally{received: 1}},
		"twice": {func(l *ledger, body []byte) {
			l.receive(body, due, nil)
			l.receive(body, due, nil)
		}, tally{received: 1, repeated: 1}},
		"never":       {func(*ledger, []byte) {}, tally{lost: 1}},
		"early":       {func(l *ledger, body []byte) { l.receive(body, due.Add(-time.Second), nil) }, tally{received: 1, wrong: 1}},
		"damaged":     {func(l *ledger, body []byte) { l.receive(append(body, 0), due, nil) }, tally{lost: 1, wrong: 1}},
		"rolled back": {func(l *ledger, _ []byte) { l.receive(bodyOf(unwanted), due, nil) }, tally{lost: 1, wrong: 1}},
		"unsent":      {func(l *ledger, _ []byte) { l.receive(bodyOf(2), due, nil) }, tally{lost: 1, wrong: 1}},
		"out of order": {func(l *ledger, body []byte) {
			l.receive(body, due, func(uint64) error { return errors.New("overtaken") })
		}, tally{received: 1, wrong: 1}},
	} {
		f := &flow{name: name}
		f.ledger.send(due, func(body []byte) error {
			scene.deliver(&f.ledger, body)
			return nil
		})
		if open := f.writeOff(due.Add(time.Minute)); open != 0 {
			t.Errorf("%s: %d messages stay in memory", name, open)
		}
		_, verdict := judgeFlows([]*flow{f})
		got := f.total()
		got.firstFault, scene.want.sent = nil, 1
		if got != scene.want || (verdict != nil) != (got.lost+got.wrong > 0) {
			t.Errorf("%s: got %+v and the verdict %v, want %+v", name, got, verdict, scene.want)
		}
	}
}

func TestASteadyLeakIsNotFlat(t *testing.T) {
	level := sample{100e6, 50, 100, 0.005, 500e6}
	if _, err := judgeSamples(slices.Repeat([]sample{level}, sampleCount)); err != nil {
		t.Errorf("level samples: %v", err)
	}
	for i, g := range gauges {
		samples := slices.Repeat([]sample{level}, sampleCount)
		for n := range samples {
			samples[n][i] *= 1 + float64(n)/4
		}
		if _, err := judgeSamples(samples); err == nil || !strings.HasPrefix(err.Error(), g.name) {
			t.Errorf("a leak in %s: %v", g.name, err)
		}
	}
}
