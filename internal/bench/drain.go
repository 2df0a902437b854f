package bench

import (
	"context"
	"fmt"
)

// maxPulls bounds a drain's requests in flight, so that they fit the socket's
// buffer and its one goroutine never blocks in a write.
const maxPulls = 64

// Backlog is a stretch of each queue, which can be drained any number of times.
type Backlog struct {
	from, to [][]int64 // By broker and queue.
}

// Fill is Send, and also checks that the queues grew by exactly the messages
// that were acknowledged. Nobody else may be sending to the topic.
func (t *Topic) Fill(ctx context.Context, config SendConfig) (backlog Backlog, sent Result, err error) {
	if backlog.from, err = t.ends(ctx); err != nil {
		return backlog, sent, err
	}
	if sent, err = t.Send(ctx, config); err != nil {
		return backlog, sent, err
	}
	// RocketMQ adds a message to its queue after the reply.
	return backlog, sent, retry(ctx, func() (err error) {
		if backlog.to, err = t.ends(ctx); err != nil {
			return err
		}
		if size := backlog.size(); size != sent.Messages {
			return fmt.Errorf("%d messages were acknowledged, and the queues grew by %d", sent.Messages, size)
		}
		return nil
	})
}

func (b Backlog) size() (messages int64) {
	for i, ends := range b.to {
		for queue, end := range ends {
			messages += end - b.from[i][queue]
		}
	}
	return messages
}

// Drain reads all of a backlog that Fill made, with one consumer for each
// broker. Its latency is that of a pull.
func (t *Topic) Drain(ctx context.Context, backlog Backlog) (Result, error) {
	var tasks []task
	for i, ends := range backlog.to {
		c, err := t.subscribe(ctx, t.brokers[i], backlog.from[i])
		if err != nil {
			return Result{}, err
		}
		defer c.conn.close()
		tasks = append(tasks, func(ctx context.Context, m *meter) error {
			defer context.AfterFunc(ctx, c.conn.close)()
			return c.drain(m, ends)
		})
	}
	return t.measure(ctx, tasks...)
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
		m.succeed(d.messages, d.bodyBytes, d.arrivedAt-d.pulledAt)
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
