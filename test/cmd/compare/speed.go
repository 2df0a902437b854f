//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

// suite is a table of workloads. It has JVMs of its own, so that what its rows
// leave behind cannot touch another's.
type suite struct {
	title     string
	workloads []workload
	peers     []string
	settings  map[string]string // Of the peers.
	// replicated runs each system as a group that has two copies of what it acknowledges.
	replicated bool
	signed     bool     // Each system demands a signature on every request.
	proxied    bool     // The peers run with their gRPC proxy.
	targets    []string // Headings of each workload's targets.
}

func (l *lab) speed(ctx context.Context) (report.Table, error)    { return l.race(ctx, plainSuite) }
func (l *lab) features(ctx context.Context) (report.Table, error) { return l.race(ctx, featureSuite) }

// race measures a suite's selected workloads on the selected systems.
func (l *lab) race(ctx context.Context, s suite) (report.Table, error) {
	selected := slices.DeleteFunc(slices.Clone(s.workloads), func(w workload) bool { return !l.wantsRow(w.id) })
	contenders := l.contenders(s)
	if len(contenders) == 0 {
		return report.Table{}, nil
	}
	t := report.Table{Header: []string{s.title}}
	for _, c := range contenders {
		defer c.Stop()
		t.Header = append(t.Header, c.Name)
	}
	for _, peer := range s.peers {
		t.Header = append(t.Header, "Against "+peerHeadings[peer])
	}
	t.Header = append(t.Header, s.targets...)

	for _, w := range selected {
		for _, c := range contenders {
			if err := l.Prepare(ctx, &c.Contender, func(in *rig.Instance) error { return l.warm(ctx, in, selected) }); err != nil {
				return t, fmt.Errorf("prepare %s: %w", c.Name, err)
			}
		}
		if err := l.addSpeedRow(ctx, &t, w, contenders, s.peers); err != nil {
			return t, err
		}
	}
	return t, nil
}

func (l *lab) warm(ctx context.Context, in *rig.Instance, selected []workload) error {
	// Short rounds, so that the compiler has seen every path before it settles.
	turn := l.WarmUp / time.Duration(3*len(selected))
	leastTurns := 2 * len(selected) // Even if a cold broker's first turns use up the time.
	for i, began := 0, time.Now(); l.WarmUp > 0 && (i < leastTurns || time.Since(began) < l.WarmUp); i++ {
		w := selected[i%len(selected)]
		figure, result, err := w.try(ctx, in, turn)
		if err != nil {
			return err
		}
		logRun(w.id, "warming", w.format(figure), result)
	}
	return nil
}

func (l *lab) addSpeedRow(ctx context.Context, t *report.Table, w workload, contenders []*contender, peers []string) error {
	figures, results := map[string][]float64{}, map[string][]bench.Result{}
	for run := range l.Runs {
		for i := range contenders {
			c := contenders[(run+i)%len(contenders)] // Nobody always follows the same system.
			c.Current.Thaw()
			figure, result, err := w.try(ctx, c.Current, l.Duration)
			c.Current.Freeze()
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.id, c.Name, err)
			}
			logRun(w.id, c.Name, w.format(figure), result)
			figures[c.id] = append(figures[c.id], figure)
			results[c.id] = append(results[c.id], result)
		}
	}

	row, medians := []string{w.title}, map[string]float64{}
	for _, c := range contenders {
		medians[c.id] = report.Median(figures[c.id])
		row = append(row, w.format(medians[c.id]))
		for _, remark := range w.remarks(results[c.id]) {
			t.Notes = append(t.Notes, fmt.Sprintf("%s: %s %s.", w.title, c.Name, remark))
		}
	}
	for _, peer := range peers {
		row = append(row, ratioCell(medians, peer))
	}
	for _, target := range w.targets {
		row = append(row, target.cell(medians))
	}
	t.Add(row...)
	return nil
}

// remarks say what a system's figure hides, over all its runs.
func (w workload) remarks(results []bench.Result) (said []string) {
	var messages, refused, uncommitted, early int64
	var earliest time.Duration
	for _, r := range results {
		messages, refused, uncommitted = messages+r.Messages, refused+r.Failed(), uncommitted+r.Missing
		early, earliest = early+r.Early, max(earliest, r.Earliest)
	}
	const keptPace = 0.95
	slowest := slices.MinFunc(results, func(a, b bench.Result) int { return cmp.Compare(a.Rate, b.Rate) })
	if slowest.Rate < keptPace*w.pace {
		said = append(said, "took only "+report.Rate(slowest.Rate)+" in its slowest run")
	}
	if refused > 0 {
		said = append(said, fmt.Sprintf("refused %d messages, which are not counted", refused))
	}
	if uncommitted > 0 {
		said = append(said, fmt.Sprintf("did not act on %d of %d commits, which are not counted", uncommitted, uncommitted+messages))
	}
	if early > 0 {
		said = append(said, fmt.Sprintf("delivered %d of %d timers early, by up to %s; they count as on time",
			early, messages, report.Seconds(earliest.Seconds())))
	}
	return said
}

// try makes one run of w, in the protocol that in speaks.
func (w workload) try(ctx context.Context, in *rig.Instance, d time.Duration) (float64, bench.Result, error) {
	if in.NATS != "" {
		return tryNATS(ctx, in, w.nats, d)
	}
	return try(ctx, in, w.run, rig.DefaultQueues, d)
}

// try makes one run on a fresh topic.
func try(ctx context.Context, in *rig.Instance, run trial, queues int, d time.Duration) (figure float64, result bench.Result, err error) {
	err = in.WithTopic(ctx, queues, func(topic *bench.Topic) (err error) {
		figure, result, err = run(ctx, in, topic, d)
		return err
	})
	if err == nil && result.Messages == 0 {
		err = errors.Join(errors.New("no message got through"), refusals(result))
	}
	return figure, result, err
}

// refusals returns nil if every send succeeded.
func refusals(result bench.Result) error {
	var errs []error
	for _, f := range result.Failures {
		errs = append(errs, fmt.Errorf("%d messages were refused with code %d: %s", f.Messages, f.Code, f.Remark))
	}
	return errors.Join(errs...)
}

func logRun(row, name, figure string, result bench.Result) {
	log.Printf("%-12s %-19s %10s  (%s, p50 %s, p99 %s, %d refused)", row, name, figure, report.Rate(result.Rate),
		report.Seconds(result.Latency.P50.Seconds()), report.Seconds(result.Latency.P99.Seconds()), result.Failed())
}
