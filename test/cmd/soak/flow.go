//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/report"
)

const (
	// beat is how often a flow sends what has fallen due.
	beat = 50 * time.Millisecond
	// lanes are the senders of a flow. Each has one message in flight.
	lanes       = 16
	membersEach = 2
	queues      = 8
	// A member stays for one to five times this long.
	shortestStay = 5 * time.Second
	// failOneIn messages fail at their first delivery, where the protocol has retries.
	failOneIn = 100
)

// flow is one kind of traffic, on a topic and a group of its own.
type flow struct {
	name  string
	share float64 // Of the rate.
	// delay, if set, says how long to hold the next message back.
	delay func() time.Duration
	send  func(ctx context.Context, lane int, due time.Time, body []byte) error
	// consume is one member, which leaves in good order when ctx ends.
	consume func(ctx context.Context) error
	end     time.Time // Of the sending.
	stays   atomic.Int64
	ledger
}

// produce does not catch up after a stall, so a slow broker shows as fewer sends and a higher p99.
func (f *flow) produce(ctx context.Context, perSecond float64, latencies *latencies) {
	turns := make(chan struct{}, int(perSecond)+1)
	var senders sync.WaitGroup
	defer senders.Wait()
	defer close(turns)
	for lane := range lanes {
		senders.Go(func() {
			for range turns {
				began := time.Now()
				due := began
				if f.delay != nil {
					// By the wall clock alone, as the broker is told it. On a busy machine, the
					// monotonic half of a reading can be milliseconds later.
					due = began.Add(f.delay()).Round(0)
				}
				f.ledger.send(due, func(body []byte) error { return f.send(ctx, lane, due, body) })
				latencies.add(time.Since(began))
			}
		})
	}
	for owed, beats := 0.0, time.Tick(beat); ctx.Err() == nil && time.Now().Before(f.end); <-beats {
		for owed += perSecond * beat.Seconds(); owed >= 1; owed-- {
			nap.Wake(turns)
		}
	}
}

// comeAndGo keeps one place in the group filled, by one new member after another.
func (f *flow) comeAndGo(ctx context.Context) error {
	for ctx.Err() == nil {
		stay, leave := context.WithCancel(ctx) // A deadline would reach the broker, and shorten its polls.
		timer := time.AfterFunc(shortestStay+rand.N(4*shortestStay), leave)
		err := f.consume(stay)
		timer.Stop()
		if leave(); err != nil && ctx.Err() == nil {
			return fmt.Errorf("a consumer of %s: %w", f.name, err)
		}
		f.stays.Add(1)
	}
	return nil
}

// openFlows makes the topics and the producers, which last as long as ctx.
func openFlows(ctx context.Context, broker *harness.Apogee) ([]*flow, error) {
	var flows []*flow
	for _, kind := range []struct {
		name  string
		share float64
		open  func(*flow, context.Context, *harness.Apogee) error
	}{
		{"classic", 0.35, (*flow).classic}, {"one-way", 0.1, (*flow).oneWay}, {"ordered", 0.1, (*flow).ordered}, {"timed", 0.1, (*flow).timed},
		{"transactional", 0.1, (*flow).transactional}, {"grpc", 0.05, (*flow).grpc}, {"kafka", 0.2, (*flow).kafka},
	} {
		f := &flow{name: kind.name, share: kind.share}
		_, err := bench.Open(ctx, bench.Target{NameServer: broker.NameServer, Topic: f.name, Queues: queues})
		if err == nil {
			err = kind.open(f, ctx, broker)
		}
		if err != nil {
			return nil, fmt.Errorf("open the flow %s: %w", f.name, err)
		}
		flows = append(flows, f)
	}
	return flows, nil
}

func judgeFlows(flows []*flow) (report.Table, error) {
	t := report.Table{Header: []string{"Flow", "Sent", "Received", "Repeated", "Failed sends", "Lost", "Damaged, early or out of order", "Members"}}
	var errs []error
	for _, f := range flows {
		total, row := f.total(), []string{f.name}
		for _, count := range []uint64{total.sent, total.received, total.repeated, total.failed, total.lost, total.wrong, uint64(f.stays.Load())} {
			row = append(row, humanize.Comma(int64(count)))
		}
		if t.Add(row...); total.received == 0 {
			errs = append(errs, fmt.Errorf("%s: no message came", f.name))
		}
		if total.firstFault != nil {
			errs = append(errs, fmt.Errorf("%s: %w", f.name, total.firstFault))
		}
	}
	return t, errors.Join(errs...)
}
