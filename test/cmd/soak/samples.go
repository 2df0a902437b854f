//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/report"
)

const sampleCount = 60

// sample has a figure for each of gauges.
type sample [len(gauges)]float64

// gauges must stay flat: late in the run, each may be its early level times a factor, plus some slack.
var gauges = [...]struct {
	name          string
	format        func(float64) string
	factor, slack float64
}{
	{"Memory outside the page cache", report.Bytes, 1.2, 8e6},
	{"Descriptors", humanize.Ftoa, 1.1, 8},
	{"Goroutines", humanize.Ftoa, 1.1, 16},
	{"p99 of sends", report.Seconds, 2, 0},
	{"Log", report.Bytes, 1.1, 128 << 20}, // A segment. It is flat only if retention runs.
}

func (s sample) String() string {
	var parts []string
	for i, g := range gauges {
		parts = append(parts, g.name+" "+g.format(s[i]))
	}
	return strings.Join(parts, ", ")
}

// latencies are those since the last sample.
type latencies struct {
	mu   sync.Mutex
	seen []time.Duration
}

func (l *latencies) add(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen = append(l.seen, d)
}

func (l *latencies) takeP99() (time.Duration, error) {
	l.mu.Lock()
	seen := l.seen
	l.seen = nil
	l.mu.Unlock()
	if len(seen) == 0 {
		return 0, errors.New("no send has ended since the last sample")
	}
	slices.Sort(seen)
	return seen[len(seen)*99/100], nil
}

func takeSample(ctx context.Context, broker *harness.Apogee, latencies *latencies) (sample, error) {
	process, err := procfs.NewProc(broker.PID())
	if err != nil {
		return sample{}, err
	}
	status, statusErr := process.NewStatus()
	p99, p99Err := latencies.takeP99()
	levels, err := scrape(ctx, broker.HTTP, "process_open_fds", "go_goroutines", "apogee_log_bytes")
	if err := errors.Join(err, statusErr, p99Err); err != nil {
		return sample{}, err
	}
	return sample{float64(status.RssAnon), levels[0], levels[1], p99.Seconds(), levels[2]}, nil
}

// scrape reads gauges that have no labels.
func scrape(ctx context.Context, address string, names ...string) (levels []float64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if families[name] == nil {
			return nil, fmt.Errorf("the broker has no metric %s", name)
		}
		levels = append(levels, families[name].Metric[0].GetGauge().GetValue())
	}
	return levels, nil
}

// judgeSamples compares the medians of the second and the last quarter. In the first, caches fill.
func judgeSamples(samples []sample) (report.Table, error) {
	quarter := len(samples) / 4
	if quarter == 0 {
		return report.Table{}, errors.New("too few samples were taken to judge")
	}
	t := report.Table{Header: []string{"Median of the broker's", "Second quarter", "Last quarter", "Highest", "Allowed in the last quarter"}}
	var errs []error
	for i, g := range gauges {
		var figures []float64
		for _, s := range samples {
			figures = append(figures, s[i])
		}
		early, late := report.Median(figures[quarter:2*quarter]), report.Median(figures[len(figures)-quarter:])
		allowed, verdict := math.Round((early*g.factor+g.slack)*1e6)/1e6, "flat"
		if late > allowed {
			verdict, errs = "**grew**", append(errs, fmt.Errorf("%s grew from %s to %s", g.name, g.format(early), g.format(late)))
		}
		t.Add(g.name, g.format(early), g.format(late), g.format(slices.Max(figures)), g.format(allowed)+": "+verdict)
	}
	return t, errors.Join(errs...)
}
