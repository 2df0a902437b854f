package bench

import (
	"context"
	"fmt"

	"github.com/apogeemq/apogee/internal/message"
)

// maxPulls bounds a drain's requests in flight, so that they fit the socket's
// buffer and its one goroutine never blocks in a write.
const maxPulls = 64

// Backlog is a stretch of each queue, which can be drained any number of times.
type Backlog struct {
	from, to Ends
	// Bounds on the messages that filters match. They differ only if sends were refused.
	leastMatches, mostMatches int64
}

// Fill is Send, and also checks that the queues grew by exactly the messages
// that were acknowledged. Nobody else may be sending to the topic.
func (t *Topic) Fill(ctx context.Context, config SendConfig) (Backlog, Result, error) {
	return t.fill(ctx, func() (Result, error) { return t.Send(ctx, config) })
}

func (t *Topic) fill(ctx context.Context, send func() (Result, error)) (backlog Backlog, sent Result, err error) {
	if backlog.from, err = t.Ends(ctx); err != nil {
		return backlog, sent, err
	}
	if sent, err = send(); err != nil {
		return backlog, sent, err
	}
	// RocketMQ adds a message to its queue after the reply.
	growth, err := t.AwaitGrowth(ctx, backlog.from, sent.Messages, patience)
	if err != nil {
		return backlog, sent, err
	}
	if growth.Messages < sent.Messages {
		return backlog, sent, fmt.Errorf("of %d acknowledged messages, only %d reached the queues", sent.Messages, growth.Messages)
	}
	backlog.to, err = t.Ends(ctx)
	return backlog, sent, err
}

// Drain reads all of a backlog that Fill made, with one consumer for each
// broker. Its latency is that of a pull.
func (t *Topic) Drain(ctx context.Context, backlog Backlog) (Result, error) {
	return t.Broadcast(ctx, backlog, 1)
}

// Broadcast is Drain by several consumers at once, each of which reads it all.
func (t *Topic) Broadcast(ctx context.Context, backlog Backlog, members int) (Result, error) {
	return t.drain(ctx, backlog, everything, members, nil)
}

func (t *Topic) drain(ctx context.Context, backlog Backlog, filter Filter, members int, inspect func(message.Stored) error) (Result, error) {
	var tasks []task
	var consumers []*consumer
	for n := range members * len(backlog.to) {
		i, member := n/members, n%members+min(members-1, 1)
		c, err := t.subscribe(ctx, t.brokers[i], backlog.from[i], filter, member)
		if err != nil {
			return Result{}, err
		}
		defer c.conn.close()
		c.inspect, consumers = inspect, append(consumers, c)
		tasks = append(tasks, func(ctx context.Context, m *meter) error {
			defer context.AfterFunc(ctx, c.conn.close)()
			return c.drain(m, backlog.to[i])
		})
	}
	result, err := t.measure(ctx, tasks...)
	for _, c := range consumers {
		if err == nil {
			err = c.leave()
		}
	}
	return result, err
}

func (c *consumer) drain(m *meter, ends []int64) error {
	unfinished := make(chan int, len(ends)) // Queues that wait their turn.
	enqueue := func(queue int) {
		if c.queues[queue].next < ends[queue] {
			unfinished <- queue
		}
	}
	for queue := range ends {
		enqueue(queue)
	}
	inFlight := 0
	record := func(d delivery) {
		m.succeed(d.passed, d.bodyBytes, d.arrivedAt-d.pulledAt)
		inFlight--
		enqueue(d.queue)
	}
	for inFlight+len(unfinished) > 0 {
		for now := m.now(); inFlight < maxPulls && len(unfinished) > 0; inFlight++ {
			c.pull(<-unfinished, now)
		}
		if err := c.flush(); err != nil {
			return err
		}
		if err := c.receive(m, record); err != nil {
			return err
		}
	}
	return nil
}
