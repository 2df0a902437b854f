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
)

const (
	sustainedCap = "4GiB"
	manyQueues   = 10_000
	backlogSteps = 5
)

var memoryBound = atMost(256e6)

// growth measures how Apogee alone holds up over time, queues and data.
func (l *lab) growth(ctx context.Context) (table, error) {
	return l.alone(ctx, "Apogee under the pipelined load",
		part{"sustained", l.sustained}, part{"queues", l.queues}, part{"backlog", l.backlog})
}

// part is what one name in --rows adds to a table of Apogee alone.
type part struct {
	id      string
	addRows func(context.Context, *table) error
}

func (l *lab) alone(ctx context.Context, title string, parts ...part) (table, error) {
	t := table{header: []string{title, "Measured", "Must reach"}}
	for _, part := range parts {
		if l.wantsSystem(apogeeID) && l.wantsRow(part.id) {
			if err := part.addRows(ctx, &t); err != nil {
				return t, fmt.Errorf("%s: %w", part.id, err)
			}
		}
	}
	return t, nil
}

func (l *lab) sustained(ctx context.Context, t *table) error {
	in, err := l.start(ctx, l.apogee("--max-size", sustainedCap))
	if err != nil {
		return err
	}
	defer in.stop()
	return in.withTopic(ctx, defaultQueues, func(topic *bench.Topic) error {
		topic.OnProgress = func(p bench.Progress) { log.Printf("sustained  %3.0f s %s", p.Elapsed.Seconds(), formatRate(p.Rate)) }
		result, peak, err := in.sendWatchingMemory(ctx, topic, plainLoad, bench.Limit{Duration: l.Sustain})
		if err != nil {
			return err
		}
		p99 := result.Latency.P99.Seconds()
		t.add(fmt.Sprintf("Rate over %v with `--max-size %s`", l.Sustain, sustainedCap),
			fmt.Sprintf("%s, %s of bodies in all", formatRate(result.Rate), formatBytes(float64(result.Messages)*kibibyte)), absent)
		if result.Elapsed > time.Second {
			t.add("Its slowest second", fmt.Sprintf("%s, %s the mean", formatRate(result.WorstRate), formatRatio(result.WorstRate/result.Rate)), absent)
		}
		t.add("Its p99", formatSeconds(p99), atMost(0.010).cell(p99, formatSeconds))
		t.add("Its peak memory outside the page cache", formatBytes(peak), memoryBound.cell(peak, formatBytes))
		return nil
	})
}

func (l *lab) queues(ctx context.Context, t *table) error {
	rates := map[int][]float64{}
	for range l.Runs {
		for _, queues := range []int{defaultQueues, manyQueues} {
			rate, err := l.rateWithQueues(ctx, queues)
			if err != nil {
				return err
			}
			rates[queues] = append(rates[queues], rate)
		}
	}
	few, many := median(rates[defaultQueues]), median(rates[manyQueues])
	t.add(fmt.Sprintf("%s queues against %d", humanize.Comma(manyQueues), defaultQueues),
		fmt.Sprintf("%s against %s, %s", formatRate(many), formatRate(few), formatRatio(many/few)),
		atLeast(0.8).cell(many/few, formatRatio))
	return nil
}

func (l *lab) rateWithQueues(ctx context.Context, queues int) (float64, error) {
	in, err := l.start(ctx, l.apogee())
	if err != nil {
		return 0, err
	}
	defer in.stop()
	rate, result, err := in.try(ctx, sendRate(pipelined), queues, l.Duration)
	if err != nil {
		return 0, err
	}
	logRun("queues", fmt.Sprint(queues), formatRate(rate), result)
	return rate, refusals(result)
}

// backlog stores messages that nobody reads, then kills the broker on top of them.
func (l *lab) backlog(ctx context.Context, t *table) error {
	in, err := l.start(ctx, l.apogee())
	if err != nil {
		return err
	}
	defer in.stop()
	topic, err := in.openKept(ctx)
	if err != nil {
		return err
	}
	var peaks []float64
	var steps []string
	for range backlogSteps {
		result, peak, err := in.sendWatchingMemory(ctx, topic, plainLoad, bench.Limit{Messages: 1 + int64(l.Stored)/backlogSteps/kibibyte})
		if err != nil {
			return err
		}
		logRun("backlog", in.name, formatBytes(peak), result)
		peaks, steps = append(peaks, peak), append(steps, formatBytes(peak))
	}
	stored := formatBytes(float64(l.Stored))
	t.add(fmt.Sprintf("Peak memory outside the page cache, in each of %d steps to %s of bodies", backlogSteps, stored),
		strings.Join(steps, ", "), memoryBound.cell(slices.Max(peaks), formatBytes))

	return l.addRestartRow(ctx, t, in, stored+" stored", atMost(1), plainLoad)
}

func (l *lab) addRestartRow(ctx context.Context, t *table, in *instance, holding string, must bound, send load) error {
	var starts []float64
	for range l.Runs {
		if err := in.killUnderLoad(ctx, send); err != nil {
			return err
		}
		if err := in.restart(ctx); err != nil {
			return err
		}
		log.Printf("restart    %s", formatSeconds(in.startTook.Seconds()))
		starts = append(starts, in.startTook.Seconds())
	}
	t.add("Start to ready after a SIGKILL under load, with "+holding,
		fmt.Sprintf("%s, at worst %s", formatSeconds(median(starts)), formatSeconds(slices.Max(starts))),
		must.cell(median(starts), formatSeconds))
	return nil
}

// killUnderLoad leaves the broker as much to recover as it normally has in hand.
func (in *instance) killUnderLoad(ctx context.Context, send load) error {
	topic, err := in.openKept(ctx)
	if err != nil {
		return err
	}
	topic.OnProgress = func(bench.Progress) { in.kill() } // After a second.
	result, err := send(ctx, topic, bench.Limit{Duration: time.Minute})
	if result.Messages == 0 {
		return errors.Join(errors.New("no message got through before the kill"), err, refusals(result))
	}
	return nil
}

// sendWatchingMemory runs a load, all of which must succeed, and
// samples the broker's anonymous memory for its peak: Linux keeps none for it.
func (in *instance) sendWatchingMemory(ctx context.Context, topic *bench.Topic, send load, limit bench.Limit) (bench.Result, float64, error) {
	const sampleInterval = 20 * time.Millisecond
	sampling, stop := context.WithCancel(ctx)
	var peak uint64
	sampled := make(chan error)
	go func() {
		for {
			m, err := in.memory()
			peak = max(peak, m.anonymous)
			if err != nil || sleep(sampling, sampleInterval) != nil {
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
