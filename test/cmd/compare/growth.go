//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

const (
	sustainedCap = "4GiB"
	manyQueues   = 10_000
	backlogSteps = 5
)

var memoryBound = atMost(256e6)

// growth measures how Apogee alone holds up over time, queues and data.
func (l *lab) growth(ctx context.Context) (report.Table, error) {
	return l.alone(ctx, "Apogee under the pipelined load",
		part{"sustained", l.sustained}, part{"queues", l.queues}, part{"backlog", l.backlog}, part{"cold-drain", l.coldDrain})
}

// part is what one name in --rows adds to a table of Apogee alone.
type part struct {
	id      string
	addRows func(context.Context, *report.Table) error
}

func (l *lab) alone(ctx context.Context, title string, parts ...part) (report.Table, error) {
	t := report.Table{Header: []string{title, "Measured", "Must reach"}}
	for _, part := range parts {
		if l.wantsSystem(apogeeID) && l.wantsRow(part.id) {
			if err := part.addRows(ctx, &t); err != nil {
				return t, fmt.Errorf("%s: %w", part.id, err)
			}
		}
	}
	return t, nil
}

func (l *lab) sustained(ctx context.Context, t *report.Table) error {
	in, err := l.Start(ctx, l.Apogee("--max-size", sustainedCap))
	if err != nil {
		return err
	}
	defer in.Stop()
	return in.WithTopic(ctx, rig.DefaultQueues, func(topic *bench.Topic) error {
		topic.OnProgress = func(p bench.Progress) { log.Printf("sustained  %3.0f s %s", p.Elapsed.Seconds(), report.Rate(p.Rate)) }
		result, peak, err := sendWatchingMemory(ctx, in, topic, plainLoad, bench.Limit{Duration: l.Sustain})
		if err != nil {
			return err
		}
		p99 := result.Latency.P99.Seconds()
		t.Add(fmt.Sprintf("Rate over %v with `--max-size %s`", l.Sustain, sustainedCap),
			fmt.Sprintf("%s, %s of bodies in all", report.Rate(result.Rate), report.Bytes(float64(result.Messages)*kibibyte)), report.Absent)
		if result.Elapsed > time.Second {
			t.Add("Its slowest second", fmt.Sprintf("%s, %s the mean", report.Rate(result.WorstRate), report.Ratio(result.WorstRate/result.Rate)), report.Absent)
		}
		t.Add("Its p99", report.Seconds(p99), atMost(0.010).cell(p99, report.Seconds))
		t.Add("Its peak memory outside the page cache", report.Bytes(peak), memoryBound.cell(peak, report.Bytes))
		return nil
	})
}

func (l *lab) queues(ctx context.Context, t *report.Table) error {
	rates := map[int][]float64{}
	for range l.Runs {
		for _, queues := range []int{rig.DefaultQueues, manyQueues} {
			rate, err := l.rateWithQueues(ctx, queues)
			if err != nil {
				return err
			}
			rates[queues] = append(rates[queues], rate)
		}
	}
	few, many := report.Median(rates[rig.DefaultQueues]), report.Median(rates[manyQueues])
	t.Add(fmt.Sprintf("%s queues against %d", humanize.Comma(manyQueues), rig.DefaultQueues),
		fmt.Sprintf("%s against %s, %s", report.Rate(many), report.Rate(few), report.Ratio(many/few)),
		atLeast(0.8).cell(many/few, report.Ratio))
	return nil
}

func (l *lab) rateWithQueues(ctx context.Context, queues int) (float64, error) {
	in, err := l.Start(ctx, l.Apogee())
	if err != nil {
		return 0, err
	}
	defer in.Stop()
	rate, result, err := try(ctx, in, sendRate(pipelined), queues, l.Duration)
	if err != nil {
		return 0, err
	}
	logRun("queues", fmt.Sprint(queues), report.Rate(rate), result)
	return rate, refusals(result)
}

// backlog stores messages that nobody reads, then kills the broker on top of them.
func (l *lab) backlog(ctx context.Context, t *report.Table) error {
	in, err := l.Start(ctx, l.Apogee())
	if err != nil {
		return err
	}
	defer in.Stop()
	topic, err := in.OpenKept(ctx)
	if err != nil {
		return err
	}
	var peaks []float64
	var steps []string
	for range backlogSteps {
		result, peak, err := sendWatchingMemory(ctx, in, topic, plainLoad, bench.Limit{Messages: 1 + int64(l.Stored)/backlogSteps/kibibyte})
		if err != nil {
			return err
		}
		logRun("backlog", in.Name, report.Bytes(peak), result)
		peaks, steps = append(peaks, peak), append(steps, report.Bytes(peak))
	}
	stored := report.Bytes(float64(l.Stored))
	t.Add(fmt.Sprintf("Peak memory outside the page cache, in each of %d steps to %s of bodies", backlogSteps, stored),
		strings.Join(steps, ", "), memoryBound.cell(slices.Max(peaks), report.Bytes))

	return l.addRestartRow(ctx, t, in, stored+" stored", atMost(1), plainLoad)
}

func (l *lab) addRestartRow(ctx context.Context, t *report.Table, in *rig.Instance, holding string, must bound, send load) error {
	var starts []float64
	for range l.Runs {
		if err := killUnderLoad(ctx, in, send); err != nil {
			return err
		}
		if err := in.Restart(ctx); err != nil {
			return err
		}
		log.Printf("restart    %s", report.Seconds(in.StartTook.Seconds()))
		starts = append(starts, in.StartTook.Seconds())
	}
	t.Add("Start to ready after a SIGKILL under load, with "+holding,
		fmt.Sprintf("%s, at worst %s", report.Seconds(report.Median(starts)), report.Seconds(slices.Max(starts))),
		must.cell(report.Median(starts), report.Seconds))
	return nil
}

// killUnderLoad leaves the broker as much to recover as it normally has in hand.
func killUnderLoad(ctx context.Context, in *rig.Instance, send load) error {
	topic, err := in.OpenKept(ctx)
	if err != nil {
		return err
	}
	topic.OnProgress = func(bench.Progress) { in.Kill() } // After a second.
	result, err := send(ctx, topic, bench.Limit{Duration: time.Minute})
	if result.Messages == 0 {
		return errors.Join(errors.New("no message got through before the kill"), err, refusals(result))
	}
	return nil
}

// sendWatchingMemory runs a load, all of which must succeed, and
// samples the broker's anonymous memory for its peak: Linux keeps none for it.
func sendWatchingMemory(ctx context.Context, in *rig.Instance, topic *bench.Topic, send load, limit bench.Limit) (bench.Result, float64, error) {
	const sampleInterval = 20 * time.Millisecond
	sampling, stop := context.WithCancel(ctx)
	var peak uint64
	sampled := make(chan error)
	go func() {
		for {
			m, err := in.Memory()
			peak = max(peak, m.Anonymous)
			if err != nil || nap.For(sampling, sampleInterval) != nil {
				sampled <- err
				return
			}
		}
	}()
	result, err := send(ctx, topic, limit)
	stop()
	err = errors.Join(err, <-sampled, refusals(result))
	return result, float64(peak), err
}
