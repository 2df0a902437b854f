//go:build linux

package main

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	grpcConnections = 4
	fullBatch       = 32
)

// tally adds up one run. It ends the run once that has enough messages.
type tally struct {
	enough int64
	end    context.CancelFunc

	mu        sync.Mutex
	result    bench.Result
	latencies []time.Duration
}

// note counts messages, or a refusal. It returns any other error.
func (t *tally) note(messages int, began time.Time, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if refused, is := errors.AsType[refusedError](err); is {
		if t.result.Failures == nil {
			t.result.Failures = []bench.Failure{{Code: wire.Code(refused.GetCode()), Remark: refused.GetMessage()}}
		}
		t.result.Failures[0].Messages++
		return nil
	}
	if err == nil && messages > 0 {
		t.latencies = append(t.latencies, time.Since(began))
		if t.result.Messages += int64(messages); t.enough > 0 && t.result.Messages >= t.enough {
			t.end()
		}
	}
	return err
}

// grpcRun repeats a step in some goroutines for each connection, up to a limit.
type grpcRun struct {
	kind                    pb.ClientType
	connections, sideBySide int
	limit                   bench.Limit
}

func (r grpcRun) repeat(ctx context.Context, in *instance, topic *bench.Topic, step func(context.Context, *grpcClient, *tally) error) (bench.Result, error) {
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	clients := make([]*grpcClient, r.connections)
	for i := range clients {
		var err error
		if clients[i], err = dialGRPC(connected, in.grpc, topic.Name(), r.kind); err != nil {
			return bench.Result{}, fmt.Errorf("connect by gRPC: %w", err)
		}
	}
	// A deadline would reach the broker, and shorten its polls.
	running, end := context.WithCancel(connected)
	defer end()
	defer time.AfterFunc(r.limit.Duration, end).Stop()
	t, began := &tally{enough: r.limit.Messages, end: end}, time.Now()
	workers, running := errgroup.WithContext(running)
	for i := range r.connections * r.sideBySide {
		workers.Go(func() (err error) {
			for err == nil {
				if err = step(running, clients[i%len(clients)], t); running.Err() != nil {
					return ctx.Err()
				}
			}
			return err
		})
	}
	err := workers.Wait()
	t.result.Elapsed = time.Since(began)
	t.result.Rate = float64(t.result.Messages) / t.result.Elapsed.Seconds()
	if count := len(t.latencies); count > 0 {
		slices.Sort(t.latencies)
		t.result.Latency = bench.Percentiles{P50: t.latencies[count/2], P99: t.latencies[count*99/100]}
	}
	return t.result, err
}

func randomBody() []byte {
	body := make([]byte, kibibyte)
	_, _ = cryptorand.Read(body) // It never fails.
	return body
}

func grpcSendRate(ctx context.Context, in *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	body, run := randomBody(), grpcRun{pb.ClientType_PRODUCER, grpcConnections, pipelined.InFlight, bench.Limit{Duration: d}}
	result, err := run.repeat(ctx, in, topic, func(ctx context.Context, c *grpcClient, t *tally) error {
		began := time.Now()
		return t.note(1, began, c.send(ctx, body))
	})
	return result.Rate, result, err
}

// startAtZero makes the group, and keeps RocketMQ from starting it at the newest message.
func startAtZero(ctx context.Context, in *instance, topic *bench.Topic) error {
	conn, err := harness.Dial(ctx, in.broker)
	if err != nil {
		return err
	}
	defer conn.Close()
	group, err := json.Marshal(harness.Fields{"groupName": grpcGroup, "consumeEnable": true, "retryMaxTimes": 16})
	if err != nil {
		return err
	}
	reply, err := conn.Call(ctx, wire.UpdateGroup, nil, group)
	for queue := 0; queue < defaultQueues && err == nil && reply.Code == wire.Success; queue++ {
		reply, err = conn.Call(ctx, wire.UpdateConsumerOffset, harness.Fields{"consumerGroup": grpcGroup, "topic": topic.Name(), "queueId": queue, "commitOffset": 0}, nil)
	}
	if err == nil && reply.Code != wire.Success {
		err = fmt.Errorf("prepare the group: code %d: %s", reply.Code, reply.Remark)
	}
	return err
}

func fillForGroup(ctx context.Context, in *instance, topic *bench.Topic, messages int64) (stored int64, err error) {
	if err := startAtZero(ctx, in, topic); err != nil {
		return 0, err
	}
	sent, err := topic.Send(ctx, limited(pipelined, bench.Limit{Messages: messages}))
	if err != nil {
		return 0, err
	}
	return sent.Messages, in.settle(ctx)
}

// grpcReceiveRate counts a message once its acknowledgement has been answered.
func grpcReceiveRate(ctx context.Context, in *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	const storedPerSecond, receivesSideBySide = 30_000, 2
	stored, err := fillForGroup(ctx, in, topic, 1+int64(d.Seconds()*storedPerSecond))
	if err != nil {
		return 0, bench.Result{}, err
	}
	run := grpcRun{pb.ClientType_SIMPLE_CONSUMER, grpcConnections, receivesSideBySide, bench.Limit{Duration: d, Messages: stored}}
	result, err := run.repeat(ctx, in, topic, func(ctx context.Context, c *grpcClient, t *tally) error {
		began := time.Now()
		messages, err := c.receive(ctx, fullBatch)
		var acks errgroup.Group
		for _, m := range messages {
			acks.Go(func() error { return t.note(1, began, c.ack(ctx, m)) })
		}
		return errors.Join(t.note(0, began, err), acks.Wait())
	})
	return result.Rate, result, err
}

// grpcLatency sends one message at a time, to a consumer that waits in a long poll.
func grpcLatency(ctx context.Context, in *instance, topic *bench.Topic, d time.Duration) (float64, bench.Result, error) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	producer, err := dialGRPC(ctx, in.grpc, topic.Name(), pb.ClientType_PRODUCER)
	if err := errors.Join(err, startAtZero(ctx, in, topic)); err != nil {
		return 0, bench.Result{}, err
	}
	body, run := randomBody(), grpcRun{pb.ClientType_SIMPLE_CONSUMER, 1, 1, bench.Limit{Duration: d}}
	result, err := run.repeat(ctx, in, topic, func(ctx context.Context, c *grpcClient, t *tally) error {
		var began atomic.Pointer[time.Time]
		var sending errgroup.Group
		received := make(chan struct{})
		sending.Go(func() error { return producer.sendUntil(ctx, body, received, &began) })
		messages, err := c.receive(ctx, fullBatch)
		if first := began.Load(); first != nil {
			err = t.note(min(len(messages), 1), *first, err)
		}
		close(received)
		err = errors.Join(err, sending.Wait())
		for _, m := range messages {
			err = errors.Join(err, c.ack(ctx, m))
		}
		return err
	})
	return result.Latency.P50.Seconds(), result, err
}

// sendUntil pauses first, which lets the poll arrive and keeps sends out of step with a
// broker that polls its log. It sends again if the poll is not woken, as RocketMQ's at
// times is not, which would otherwise use up the run.
func (c *grpcClient) sendUntil(ctx context.Context, body []byte, received <-chan struct{}, began *atomic.Pointer[time.Time]) error {
	const nudge = 100 * time.Millisecond
	for wait := bench.DefaultPause + rand.N(bench.DefaultPause); ; wait = nudge {
		select {
		case <-received:
			return nil
		case <-time.After(wait):
		}
		began.CompareAndSwap(nil, new(time.Now()))
		if err := c.send(ctx, body); err != nil {
			return err
		}
	}
}
