//go:build linux

package main

import (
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

func (l *lab) contenders() []*contender {
	peer := func(variant string, flush harness.FlushType) system {
		return l.rocketMQ(variant, harness.RocketMQConfig{Flush: flush, Heap: l.sharedHeap(), JVMFlags: stockJVMFlags})
	}
	return slices.DeleteFunc([]*contender{
		{id: apogeeID, system: l.apogee()},
		{id: fsyncID, system: peer("fsync", harness.SyncFlush)},
		{id: noFsyncID, system: peer("no fsync", harness.AsyncFlush)},
	}, func(c *contender) bool { return !l.wantsSystem(c.id) })
}

func (c *contender) stop() {
	if c.current != nil {
		c.current.stop()
		c.current = nil
	}
}

// speed measures the selected workloads on the selected systems.
func (l *lab) speed(ctx context.Context) (table, error) {
	selected := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !l.wantsRow(w.id) })
	contenders := l.contenders()
	t := table{header: []string{"Workload"}}
	for _, c := range contenders {
		defer c.stop()
		t.header = append(t.header, c.name)
	}
	t.header = append(t.header, "Against fsync", "Against no fsync", "Must reach", "Goal")

	for _, w := range selected {
		for _, c := range contenders {
			if err := l.prepare(ctx, c, selected); err != nil {
				return t, fmt.Errorf("prepare %s: %w", c.name, err)
			}
		}
		if err := l.addSpeedRow(ctx, &t, w, contenders); err != nil {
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
	broker := in.processes[0].PID()
	if err := pin(ctx, broker, l.brokerCore, l.loadCore); err != nil {
		return err
	}
	// Short rounds, so that the compiler has seen every path before it settles.
	turn := l.WarmUp / time.Duration(3*len(selected))
	for i, began := 0, time.Now(); time.Since(began) < l.WarmUp; i++ {
		if _, _, err := in.try(ctx, selected[i%len(selected)].run, defaultQueues, turn); err != nil {
			return err
		}
	}
	return pin(ctx, broker, l.brokerCore)
}

func (l *lab) addSpeedRow(ctx context.Context, t *table, w workload, contenders []*contender) error {
	figures, refused := map[string][]float64{}, map[string]int64{}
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
			refused[c.id] += result.Failed()
		}
	}

	row, medians := []string{w.title}, map[string]float64{}
	for _, c := range contenders {
		medians[c.id] = median(figures[c.id])
		row = append(row, w.format(medians[c.id]))
		if refused[c.id] > 0 {
			t.notes = append(t.notes, fmt.Sprintf("%s: %s refused %d messages, which are not counted.", w.title, c.name, refused[c.id]))
		}
	}
	t.add(append(row, ratioCell(medians, fsyncID), ratioCell(medians, noFsyncID), w.must.cell(medians), w.goal.cell(medians))...)
	return nil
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
	log.Printf("%-10s %-19s %10s  (%s, p50 %s, p99 %s, %d refused)", row, name, figure, formatRate(result.Rate),
		formatSeconds(result.Latency.P50.Seconds()), formatSeconds(result.Latency.P99.Seconds()), result.Failed())
}
