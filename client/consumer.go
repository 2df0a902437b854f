package client

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/semaphore"
)

// Handler handles one message. Returning nil finishes it. An error, a panic or
// taking longer than the consumer's Timeout fails it, and it is retried.
// [Suspend] and [DeadLetter] make errors that choose another way.
//
// ctx ends at the Timeout, with the cause [ErrHandlerTimeout], or when the queue
// can be kept no longer, with [ErrNotAssigned]. It is not to be used after the return,
// and a success does not end it. A handler must not change the bytes of m.Body, which
// a retry may show again.
type Handler func(ctx context.Context, m *Delivery) error

// NoRetries is the MaxRetries of a consumer that gives a message up at its first failure.
const NoRetries = -1

// ConsumerConfig describes a [Consumer]. Only Group and Subscriptions are needed.
type ConsumerConfig struct {
	// Group names the consumers that share the messages, and their offsets.
	Group         string
	Subscriptions []Subscription
	// Start is where to begin in a queue for which there is no offset yet.
	Start Start

	// Broadcast gives every member every message.
	Broadcast bool
	// OffsetFile is where a broadcast consumer keeps its offsets, and belongs to
	// one consumer. Without it, every run begins at Start.
	OffsetFile string
	// Ordered handles the messages of a queue one after the other. One that fails
	// is tried again each second, and its queue waits.
	Ordered bool

	// Workers is how many handlers run at once. The default is 20.
	Workers int
	// Timeout is how long a handler may take. The default is 15 minutes.
	Timeout time.Duration
	// MaxRetries is how often a message is retried before it becomes a dead letter
	// or, in broadcast, is logged and skipped. The default is 16, or the group's
	// setting at Apogee, and for an ordered consumer it is no limit. See [NoRetries].
	MaxRetries int

	// BufferMessages and BufferBytes bound what is fetched ahead, for all queues
	// together. The defaults are 16,384 and 64 MiB. A queue always has room for two messages.
	BufferMessages, BufferBytes int
	// CommitInterval is how often offsets are committed, and so how much is
	// repeated after a crash. The default is a second.
	CommitInterval time.Duration
	// HandOverTimeout is how long running handlers may keep a queue that is to be
	// given up. The default is 30 seconds.
	HandOverTimeout time.Duration
}

const defaultMaxRetries = 16

// WithDefaults returns c with the defaults in place of the sizes and times that it leaves at zero.
func (c ConsumerConfig) WithDefaults() ConsumerConfig {
	c.Workers = cmp.Or(c.Workers, 20)
	c.Timeout = cmp.Or(c.Timeout, 15*time.Minute)
	c.BufferMessages = cmp.Or(c.BufferMessages, defaultBufferMessages)
	c.BufferBytes = cmp.Or(c.BufferBytes, defaultBufferBytes)
	c.CommitInterval = cmp.Or(c.CommitInterval, time.Second)
	c.HandOverTimeout = cmp.Or(c.HandOverTimeout, 30*time.Second)
	return c
}

func (c *ConsumerConfig) check() error {
	switch {
	case c.Workers < 0 || c.Timeout < 0 || c.CommitInterval < 0 || c.HandOverTimeout < 0:
		return invalid("settings: Workers, Timeout, CommitInterval and HandOverTimeout cannot be negative; leave them at 0 for the defaults")
	case c.MaxRetries < NoRetries:
		return invalid("settings: MaxRetries is %d; give a count, 0 for the default, or NoRetries", c.MaxRetries)
	case c.OffsetFile != "" && !c.Broadcast:
		return invalid("settings: OffsetFile is only for Broadcast, as the brokers keep the offsets of other groups")
	}
	return nil
}

func (c *ConsumerConfig) retryLimit() int {
	switch {
	case c.MaxRetries != 0:
		return min(max(c.MaxRetries, 0), math.MaxInt32)
	case c.Ordered:
		return math.MaxInt32
	default:
		return defaultMaxRetries
	}
}

// Consumer calls a [Handler] for the messages of its share of a group's queues.
// It never commits past a message that is not finished.
type Consumer struct {
	config  ConsumerConfig
	handler Handler
	feed    *feed
	paused  bool // Under feed.mu.
	// sendingBack bounds, in bytes, the failed messages that are on their way to a broker.
	sendingBack *semaphore.Weighted
}

// Consume joins a group and handles its messages until the consumer or the
// client is closed. ctx bounds only the joining. A topic need not exist yet.
func (c *Client) Consume(ctx context.Context, config ConsumerConfig, handler Handler) (*Consumer, error) {
	if handler == nil {
		return nil, invalid("settings: the handler is nil")
	}
	config = config.WithDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	plan := feedConfig{
		group: config.Group, role: sharing, subscriptions: config.Subscriptions, start: config.Start,
		ordered: config.Ordered, autoCommit: true, commitInterval: config.CommitInterval, patience: config.HandOverTimeout,
		bufferMessages: config.BufferMessages, bufferBytes: config.BufferBytes,
	}
	if config.Broadcast {
		local := newLocalProgress()
		if plan.role, plan.progress = broadcasting, local; config.OffsetFile != "" {
			if err := local.useFile(config.OffsetFile); err != nil {
				return nil, fmt.Errorf("OffsetFile: %w", err)
			}
		}
	}
	f, err := c.newFeed(ctx, plan)
	if err != nil {
		return nil, err
	}
	consumer := &Consumer{config: config, handler: handler, feed: f, sendingBack: semaphore.NewWeighted(int64(config.BufferBytes))}
	for range config.Workers {
		go consumer.work()
	}
	return consumer, nil
}

// Pause starts no more handlers until [Consumer.Resume]. The consumer keeps its
// queues, and fetches until its buffer is full.
func (c *Consumer) Pause() { c.setPaused(true) }

// Resume ends a pause.
func (c *Consumer) Resume() { c.setPaused(false) }

func (c *Consumer) setPaused(paused bool) {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	c.paused = paused
	c.feed.offered.Broadcast()
}

// Assigned returns the queues that the consumer has now, the group's retry queue included.
func (c *Consumer) Assigned() []Queue { return c.feed.assigned() }

// Close lets running handlers finish, commits, and leaves the group, so that the
// next owner of its queues repeats nothing. If ctx ends or HandOverTimeout passes
// first, it cancels the handlers' contexts, and their messages will come again.
//
// A handler that calls Close waits for itself, so it should do that in a goroutine.
func (c *Consumer) Close(ctx context.Context) error { return c.feed.close(ctx) }
