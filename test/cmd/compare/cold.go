//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
)

const (
	// coldPerSecond sizes the cold backlog from the length of a run.
	coldPerSecond = 400_000
	// steadyRate is far below what the broker can take, so that its senders do not queue.
	steadyRate = 10_000
)

// coldDrain times steady senders alone, and while a consumer reads a backlog from the disk as fast as it can.
func (l *lab) coldDrain(ctx context.Context, t *report.Table) error {
	in, err := l.Start(ctx, l.Apogee())
	if err != nil {
		return err
	}
	defer in.Stop()
	old, err := bench.Open(ctx, bench.Target{NameServer: in.NameServer, Queues: rig.DefaultQueues, Access: bench.Access{Dial: dialPolitely}})
	if err != nil {
		return err
	}
	backlog, stored, err := old.Fill(ctx, limited(pipelined, bench.Limit{Messages: 1 + int64(l.Duration.Seconds()*coldPerSecond)}))
	if err != nil {
		return err
	}
	// With one thread, the senders would wait here for the consumer's goroutine, and not for the broker.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	var alone, beside, rates []float64
	err = in.WithTopic(ctx, rig.DefaultQueues, func(topic *bench.Topic) error {
		for range l.Runs {
			if err := in.Chill(); err != nil {
				return err
			}
			during, drained, err := sendThroughDrain(ctx, topic, old, backlog)
			if err != nil {
				return err
			}
			// For just as long, so that both meet as many seals and collections.
			calm, err := topic.SendPaced(ctx, limited(pipelined, bench.Limit{Duration: drained.Elapsed}), steadyRate)
			if err := errors.Join(err, refusals(calm), refusals(during)); err != nil {
				return err
			}
			logRun("cold-drain", "alone", "", calm)
			logRun("cold-drain", "beside a drain", report.Rate(drained.Rate), during)
			alone, beside, rates = append(alone, calm.Latency.P99.Seconds()), append(beside, during.Latency.P99.Seconds()), append(rates, drained.Rate)
		}
		return nil
	})
	if err != nil {
		return err
	}
	with, without := report.Median(beside), report.Median(alone)
	t.Add(fmt.Sprintf("The p99 of %s sends a second while %s are drained from the disk at %s, against without",
		humanize.Comma(steadyRate), report.Bytes(float64(stored.Messages)*kibibyte), report.Rate(report.Median(rates))),
		fmt.Sprintf("%s against %s, %s", report.Seconds(with), report.Seconds(without), report.Ratio(with/without)),
		atMost(2).cell(with/without, report.Ratio))
	return nil
}

// politeConn lets the senders, who share its core, go first. Their wait for it is not the broker's.
type politeConn struct{ net.Conn }

func (c politeConn) Read(p []byte) (int, error) {
	const most = 64 * kibibyte
	runtime.Gosched()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // It cannot fail.
	return c.Conn.Read(p[:min(len(p), most)])
}

func dialPolitely(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return politeConn{conn}, err
}

// sendThroughDrain sends for just as long as the drain takes.
func sendThroughDrain(ctx context.Context, topic, old *bench.Topic, backlog bench.Backlog) (sent, drained bench.Result, err error) {
	var drainErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		drained, drainErr = old.Drain(ctx, backlog)
	}()
	sent, err = topic.SendPaced(ctx, limited(pipelined, bench.Limit{Duration: time.Hour, Stop: done}), steadyRate)
	<-done
	return sent, drained, errors.Join(err, drainErr)
}
