//go:build linux

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
)

func TestRemarksSayWhatAFigureHides(t *testing.T) {
	w := workload{pace: 100}
	if said := w.remarks([]bench.Result{{Messages: 10, Rate: 99}}); said != nil {
		t.Errorf("a clean run gives %q", said)
	}
	said := w.remarks([]bench.Result{
		{Messages: 10, Rate: 100, Early: 3, Earliest: time.Second},
		{Messages: 10, Rate: 50, Early: 1, Earliest: time.Millisecond, Missing: 5},
	})
	want := []string{
		"took only 50/s in its slowest run",
		"did not act on 5 of 25 commits, which are not counted",
		"delivered 4 of 20 timers early, by up to 1 s; they count as on time",
	}
	if !slices.Equal(said, want) {
		t.Errorf("got %q, want %q", said, want)
	}
}
