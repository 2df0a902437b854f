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
	"github.com/apogeemq/apogee/test/harness"
)

// contender is a column of the speed table. It is frozen between its turns.
type contender struct {
	id string
	system
	current *instance
}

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

var peerVariants = map[string]struct {
	name  string
	flush harness.FlushType
}{fsyncID: {"fsync", harness.SyncFlush}, noFsyncID: {"no fsync", harness.AsyncFlush}}

func (l *lab) contenders(s suite) []*contender {
	all := []*contender{{id: apogeeID, system: l.apogee()}}
	if s.replicated {
		all[0].system = l.threeVoters()
	}
	for _, id := range s.peers {
		variant := peerVariants[id]
		config := harness.RocketMQConfig{Flush: variant.flush, Heap: l.sharedHeap(), JVMFlags: stockJVMFlags, Settings: s.settings, SyncSlave: s.replicated}
		peer := l.rocketMQ
		if s.proxied {
			peer = l.proxiedRocketMQ
		}
		all = append(all, &contender{id: id, system: peer(variant.name, config)})
	}
	if s.signed {
		for _, c := range all {
			c.system = demandingSignatures(c.system)
		}
	}
	return slices.DeleteFunc(all, func(c *contender) bool { return !l.wantsSystem(c.id) })
}

func (c *contender) stop() {
	if c.current != nil {
		c.current.stop()
		c.current = nil
	}
}

func (l *lab) speed(ctx context.Context) (table, error)    { return l.race(ctx, plainSuite) }
func (l *lab) features(ctx context.Context) (table, error) { return l.race(ctx, featureSuite) }

// race measures a suite's selected workloads on the selected systems.
func (l *lab) race(ctx context.Context, s suite) (table, error) {
	selected := slices.DeleteFunc(slices.Clone(s.workloads), func(w workload) bool { return !l.wantsRow(w.id) })
	contenders := l.contenders(s)
	if len(contenders) == 0 {
		return table{}, nil
	}
	t := table{header: []string{s.title}}
	for _, c := range contenders {
		defer c.stop()
		t.header = append(t.header, c.name)
	}
	for _, peer := range s.peers {
		t.header = append(t.header, "Against "+peerVariants[peer].name)
	}
	t.header = append(t.header, s.targets...)

	for _, w := range selected {
		for _, c := range contenders {
			if err := l.prepare(ctx, c, selected); err != nil {
				return t, fmt.Errorf("prepare %s: %w", c.name, err)
			}
		}
		if err := l.addSpeedRow(ctx, &t, w, contenders, s.peers); err != nil {
			return t, err
		}
	}
	return t, nil
}

// prepare starts and warms a JVM once. Apogee starts afresh for every row,
// since with its defaults it would keep more data than the disk is given.
func (l *lab) prepare(ctx context.Context, c *contender, selected []workload) (err error) {
	if c.isJVM && c.current != nil {
		return nil
	}
	c.stop()
	if c.current, err = l.start(ctx, c.system); err != nil {
		return err
	}
	defer c.current.freeze()
	if !c.isJVM {
		return nil
	}
	return l.warm(ctx, c.current, selected)
}

// warm lends the broker the load's core as well. On one busy core its compiler
// is still at work after a minute, and RocketMQ would look slower than it is.
func (l *lab) warm(ctx context.Context, in *instance, selected []workload) error {
	log.Printf("warming %s for %v", in.name, l.WarmUp)
	if err := in.pin(ctx, l.brokerCore, l.loadCore); err != nil {
		return err
	}
	// Short rounds, so that the compiler has seen every path before it settles.
	turn := l.WarmUp / time.Duration(3*len(selected))
	leastTurns := 2 * len(selected) // Even if a cold broker's first turns use up the time.
	for i, began := 0, time.Now(); l.WarmUp > 0 && (i < leastTurns || time.Since(began) < l.WarmUp); i++ {
		w := selected[i%len(selected)]
		figure, result, err := in.try(ctx, w.run, defaultQueues, turn)
		if err != nil {
			return err
		}
		logRun(w.id, "warming", w.format(figure), result)
	}
	return in.pin(ctx, l.brokerCore)
}

func (l *lab) addSpeedRow(ctx context.Context, t *table, w workload, contenders []*contender, peers []string) error {
	figures, results := map[string][]float64{}, map[string][]bench.Result{}
	for run := range l.Runs {
		for i := range contenders {
			c := contenders[(run+i)%len(contenders)] // Nobody always follows the same system.
			c.current.thaw()
			figure, result, err := c.current.try(ctx, w.run, defaultQueues, l.Duration)
			c.current.freeze()
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.id, c.name, err)
			}
			logRun(w.id, c.name, w.format(figure), result)
			figures[c.id] = append(figures[c.id], figure)
			results[c.id] = append(results[c.id], result)
		}
	}

	row, medians := []string{w.title}, map[string]float64{}
	for _, c := range contenders {
		medians[c.id] = median(figures[c.id])
		row = append(row, w.format(medians[c.id]))
		for _, remark := range w.remarks(results[c.id]) {
			t.notes = append(t.notes, fmt.Sprintf("%s: %s %s.", w.title, c.name, remark))
		}
	}
	for _, peer := range peers {
		row = append(row, ratioCell(medians, peer))
	}
	for _, target := range w.targets {
		row = append(row, target.cell(medians))
	}
	t.add(row...)
	return nil
}

// remarks say what a system's figure hides, over all its runs.
func (w workload) remarks(results []bench.Result) (said []string) {
	var messages, refused, uncommitted, early int64
	var earliest time.Duration
	for _, r := range results {
		messages, refused, uncommitted = messages+r.Messages, refused+r.Failed(), uncommitted+r.Uncommitted
		early, earliest = early+r.Early, max(earliest, r.Earliest)
	}
	const keptPace = 0.95
	slowest := slices.MinFunc(results, func(a, b bench.Result) int { return cmp.Compare(a.Rate, b.Rate) })
	if slowest.Rate < keptPace*w.pace {
		said = append(said, "took only "+formatRate(slowest.Rate)+" in its slowest run")
	}
	if refused > 0 {
		said = append(said, fmt.Sprintf("refused %d messages, which are not counted", refused))
	}
	if uncommitted > 0 {
		said = append(said, fmt.Sprintf("did not act on %d of %d commits, which are not counted", uncommitted, uncommitted+messages))
	}
	if early > 0 {
		said = append(said, fmt.Sprintf("delivered %d of %d timers early, by up to %s; they count as on time",
			early, messages, formatSeconds(earliest.Seconds())))
	}
	return said
}

// try makes one run on a fresh topic.
func (in *instance) try(ctx context.Context, run trial, queues int, d time.Duration) (figure float64, result bench.Result, err error) {
	err = in.withTopic(ctx, queues, func(topic *bench.Topic) (err error) {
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
	log.Printf("%-12s %-19s %10s  (%s, p50 %s, p99 %s, %d refused)", row, name, figure, formatRate(result.Rate),
		formatSeconds(result.Latency.P50.Seconds()), formatSeconds(result.Latency.P99.Seconds()), result.Failed())
}
