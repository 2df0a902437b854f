//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

const (
	// stallSeconds is the longest wait of an ordinary send that is not a stall.
	stallSeconds = 0.1
	// burstPatience is how long a burst may stand still before it counts as stuck.
	burstPatience = 20 * time.Second
	longestBurst  = 2 * time.Minute
)

var smallPipelined = bench.SendConfig{Connections: 4, InFlight: 64, BodySize: 128, BatchSize: 1}

// holding measures Apogee alone with very many timers.
func (l *lab) holding(ctx context.Context) (report.Table, error) {
	return l.alone(ctx, "Apogee with timers of 128 B", part{"timers", l.timers}, part{"burst", l.burst})
}

func (l *lab) timers(ctx context.Context, t *report.Table) error {
	in, err := l.Start(ctx, l.Apogee())
	if err != nil {
		return err
	}
	defer in.Stop()
	topic, err := in.OpenKept(ctx)
	if err != nil {
		return err
	}
	send := timedLoad(smallPipelined, day, 30*day)
	result, peak, err := sendWatchingMemory(ctx, in, topic, send, bench.Limit{Messages: l.Timers})
	if err != nil {
		return err
	}
	logRun("timers", in.Name, report.Bytes(peak), result)
	pending := humanize.Comma(result.Messages) + " timers"
	t.Add("Peak memory outside the page cache, while taking "+pending+" due in 1 to 30 days",
		report.Bytes(peak)+", at "+report.Rate(result.Rate), memoryBound.cell(peak, report.Bytes))
	if err := l.addRestartRow(ctx, t, in, pending+" pending", atMost(2), send); err != nil {
		return err
	}
	if err := in.Settle(ctx); err != nil {
		return err
	}
	m, err := in.Memory()
	if err != nil {
		return err
	}
	after := float64(m.Anonymous)
	t.Add("Memory outside the page cache after that start", report.Bytes(after), memoryBound.cell(after, report.Bytes))
	return nil
}

// burst runs the pipelined load while timers that share an instant fire into another topic.
func (l *lab) burst(ctx context.Context, t *report.Table) error {
	in, err := l.Start(ctx, l.Apogee())
	if err != nil {
		return err
	}
	defer in.Stop()
	_, calm, err := try(ctx, in, rateOf(plainLoad), rig.DefaultQueues, l.Duration)
	if err != nil {
		return err
	}
	var during bench.Result
	var took time.Duration
	err = in.WithTopic(ctx, rig.DefaultQueues, func(ordinary *bench.Topic) error {
		return in.WithTopic(ctx, rig.DefaultQueues, func(timers *bench.Topic) (err error) {
			// Time enough to take the timers at half the ordinary rate, and to come to rest.
			lead := time.Duration(2*float64(l.Burst)/calm.Rate*float64(time.Second)) + 2*time.Second
			during, took, err = l.sendThroughBurst(ctx, in, ordinary, timers, time.Now().Add(lead))
			return err
		})
	})
	if err := errors.Join(err, refusals(calm), refusals(during)); err != nil {
		return err
	}
	logRun("burst", in.Name, report.Seconds(took.Seconds()), during)

	beside := func(with, without time.Duration) string {
		return report.Seconds(with.Seconds()) + " against " + report.Seconds(without.Seconds())
	}
	t.Add("Time for "+humanize.Comma(l.Burst)+" due at one instant to reach their queues, under the pipelined load",
		report.Seconds(took.Seconds()), report.Absent)
	t.Add("That load's rate meanwhile, against without the burst", report.Rate(during.Rate)+" against "+report.Rate(calm.Rate), report.Absent)
	t.Add("Its p99", beside(during.Latency.P99, calm.Latency.P99), report.Absent)
	t.Add("Its slowest send", beside(during.Latency.Max, calm.Latency.Max),
		atMost(stallSeconds).cell(during.Latency.Max.Seconds(), report.Seconds))
	return nil
}

// sendThroughBurst sets the timers, then sends to the ordinary topic from the
// instant when they are due until the last has reached its queue.
func (l *lab) sendThroughBurst(
	ctx context.Context, in *rig.Instance, ordinary, timers *bench.Topic, due time.Time,
) (during bench.Result, took time.Duration, err error) {
	from, err := timers.Ends(ctx)
	if err != nil {
		return during, 0, err
	}
	set, err := timers.SendTimed(ctx, bench.TimedConfig{SendConfig: limited(smallPipelined, bench.Limit{Messages: l.Burst}), From: due})
	if err := errors.Join(err, refusals(set), in.Settle(ctx)); err != nil {
		return during, 0, err
	}
	const headStart = 10 * time.Millisecond // For the senders to connect.
	wait := time.Until(due) - headStart
	if wait < 0 {
		return during, 0, fmt.Errorf("the timers were taken at only %s, and fell due before the broker was at rest", report.Rate(set.Rate))
	}
	if err := nap.For(ctx, wait); err != nil {
		return during, 0, err
	}

	drained := make(chan struct{})
	var growth bench.Growth
	var growthErr error
	go func() {
		defer close(drained)
		growth, growthErr = timers.AwaitGrowth(ctx, from, l.Burst, burstPatience)
	}()
	during, err = plainLoad(ctx, ordinary, bench.Limit{Duration: longestBurst, Stop: drained})
	<-drained
	if err = errors.Join(err, growthErr); err == nil && growth.Messages < l.Burst {
		err = fmt.Errorf("only %d of %d timers reached their queues", growth.Messages, l.Burst)
	}
	return during, growth.By.Sub(due), err
}
