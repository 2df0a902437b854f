// Package load drives a broker by the protocols that package bench does not speak.
// Its subpackages each speak one, and all give bench's results.
package load

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/wire"
)

// firstPatience is how long polls may wait for their first message.
const firstPatience = 20 * time.Second

// Step is one call, or a few that belong together, which it notes in the tally.
type Step[C any] func(ctx context.Context, conn C, t *Tally) error

// Run says how many goroutines repeat a step, and for how long.
type Run struct {
	bench.Limit
	Connections, SideBySide int
	// Polls says that steps wait for messages, so the end of the run cancels them. Others are awaited.
	// Its duration then runs from the first message, though the wait for that is timed too.
	Polls bool
}

// Sending is the run that keeps config's requests in flight.
func Sending(config bench.SendConfig) Run {
	return Run{Limit: config.Limit, Connections: config.Connections, SideBySide: config.InFlight}
}

// Repeat connects, which it does not time, and repeats step on each connection up to the limit.
func Repeat[C io.Closer](ctx context.Context, r Run, dial func(context.Context) (C, error), step Step[C]) (bench.Result, error) {
	conns, err := connect(ctx, r.Connections, dial)
	defer func() {
		for _, conn := range conns {
			conn.Close()
		}
	}()
	if err != nil {
		return bench.Result{}, fmt.Errorf("connect, with %d of %d done: %w", len(conns), r.Connections, err)
	}

	workers, calls := errgroup.WithContext(ctx)
	// A deadline would reach the broker, and shorten its polls.
	running, end := context.WithCancel(calls)
	defer end()
	t, began := &Tally{enough: r.Messages, end: end, flowing: func() {}}, time.Now()
	if r.Polls {
		calls = running
	}
	if r.Duration > 0 {
		timer := time.AfterFunc(r.Duration, end)
		defer timer.Stop()
		if r.Polls {
			timer.Reset(firstPatience)
			t.flowing = func() { timer.Reset(r.Duration) }
		}
	}
	for i := range r.Connections * r.SideBySide {
		workers.Go(func() error {
			for running.Err() == nil {
				if err := step(calls, conns[i%len(conns)], t); err != nil && calls.Err() == nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err = workers.Wait()
	return t.total(time.Since(began)), err
}

// connect returns the connections that it has made, even beside an error.
func connect[C any](ctx context.Context, count int, dial func(context.Context) (C, error)) (conns []C, err error) {
	const atOnce = 64
	var mu sync.Mutex
	dialing, failed := errgroup.WithContext(ctx)
	dialing.SetLimit(atOnce)
	for i := 0; i < count && failed.Err() == nil; i++ {
		dialing.Go(func() error {
			conn, err := dial(ctx)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				conns = append(conns, conn)
			}
			return err
		})
	}
	err = cmp.Or(dialing.Wait(), ctx.Err())
	return conns, err
}

// Refusal is a broker's answer of no. It is counted, and does not end a run.
type Refusal struct {
	Code   int
	Remark string
}

func (r Refusal) Error() string { return fmt.Sprintf("status %d: %s", r.Code, r.Remark) }

// Tally adds up one run, and ends it once it has enough messages.
type Tally struct {
	enough   int64
	end      context.CancelFunc
	flowing  func() // Called for the first messages.
	messages atomic.Int64

	mu        sync.Mutex
	failures  []bench.Failure
	latencies []time.Duration
}

// Count adds messages that have no latency of their own.
func (t *Tally) Count(messages int) {
	total := t.messages.Add(int64(messages))
	if total == int64(messages) {
		t.flowing()
	}
	if t.enough > 0 && total >= t.enough {
		t.end()
	}
}

// Note counts the messages of a call, or its refusal. It returns any other error.
func (t *Tally) Note(messages int, began time.Time, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if refused, is := errors.AsType[Refusal](err); is {
		if t.failures == nil {
			t.failures = []bench.Failure{{Code: wire.Code(refused.Code), Remark: refused.Remark}}
		}
		t.failures[0].Messages += int64(max(messages, 1))
		return nil
	}
	if err == nil && messages > 0 {
		t.latencies = append(t.latencies, time.Since(began))
		t.Count(messages)
	}
	return err
}

// Time is Note around a call.
func (t *Tally) Time(messages int, call func() error) error {
	began := time.Now()
	return t.Note(messages, began, call())
}

func (t *Tally) total(elapsed time.Duration) bench.Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	result := bench.Result{Messages: t.messages.Load(), Failures: t.failures}
	if count := len(t.latencies); count > 0 {
		slices.Sort(t.latencies)
		result.Latency = bench.Percentiles{P50: t.latencies[count/2], P99: t.latencies[count*99/100]}
	}
	return result.Over(elapsed)
}

// Body returns random bytes, which nothing can compress.
func Body(size int) []byte {
	body := make([]byte, size)
	_, _ = cryptorand.Read(body) // It never fails.
	return body
}

// Key returns 16 random hex digits.
func Key() string { return strconv.FormatUint(rand.Uint64()|1<<63, 16) }

// Order checks that the offsets in each of some sequences rise. Its zero value is ready.
type Order[K comparable] struct {
	mu   sync.Mutex
	next map[K]int64
}

// Check fails if the sequence has had this offset, or a later one.
func (o *Order[K]) Check(sequence K, offset int64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset < o.next[sequence] {
		return fmt.Errorf("in %v, offset %d came after offset %d", sequence, offset, o.next[sequence]-1)
	}
	if o.next == nil {
		o.next = map[K]int64{}
	}
	o.next[sequence] = offset + 1
	return nil
}
