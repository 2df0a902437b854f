package client

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"
)

// PollerConfig describes a [Poller]. Only Group and Subscriptions are needed.
// The four settings of polling mean what Kafka's do.
type PollerConfig struct {
	// Group names the consumers that share the messages, and their offsets.
	Group         string
	Subscriptions []Subscription
	// Start is where to begin in a queue for which the group has no offset yet.
	Start Start

	// ManualCommit turns auto commit off, like enable.auto.commit=false.
	ManualCommit bool
	// AutoCommitInterval is auto.commit.interval.ms: the first poll after it has
	// passed commits what the earlier polls returned. The default is 5 seconds.
	AutoCommitInterval time.Duration
	// MaxPollRecords is max.poll.records: the most that a poll returns. The default is 500.
	MaxPollRecords int
	// MaxPollInterval is max.poll.interval.ms: with no poll for this long, the
	// poller leaves the group without committing. The default is 5 minutes.
	MaxPollInterval time.Duration

	// BufferMessages and BufferBytes are as in [ConsumerConfig]. A batch also
	// ends once its bodies, decompressed, reach BufferBytes.
	BufferMessages, BufferBytes int
}

// Poller gives the application batches of messages when it asks for them.
//
// Calling Poll again says that the last batch is finished. Until then the poller
// keeps the queues that the batch came from, even if the group has changed.
// One goroutine polls, and any may call the other methods.
type Poller struct {
	client *Client
	config PollerConfig
	turn   chan struct{} // Held during a poll.
	// nextCommit belongs to whoever has the turn.
	nextCommit time.Time

	mu       sync.Mutex // Taken before the feed's.
	feed     *feed
	watchdog *time.Timer // Runs between polls.
	expired  bool
	closed   bool
}

// NewPoller joins a group. ctx bounds only the joining. A topic need not exist yet.
func (c *Client) NewPoller(ctx context.Context, config PollerConfig) (*Poller, error) {
	if config.AutoCommitInterval < 0 || config.MaxPollRecords < 0 || config.MaxPollInterval < 0 {
		return nil, invalid("settings: AutoCommitInterval, MaxPollRecords and MaxPollInterval cannot be negative; leave them at 0 for the defaults")
	}
	config.AutoCommitInterval = cmp.Or(config.AutoCommitInterval, 5*time.Second)
	config.MaxPollRecords = cmp.Or(config.MaxPollRecords, 500)
	config.MaxPollInterval = cmp.Or(config.MaxPollInterval, 5*time.Minute)
	config.BufferMessages = cmp.Or(config.BufferMessages, defaultBufferMessages)
	config.BufferBytes = cmp.Or(config.BufferBytes, defaultBufferBytes)
	p := &Poller{client: c, config: config, turn: make(chan struct{}, 1)}
	if err := p.join(ctx); err != nil {
		return nil, err
	}
	p.watch()
	return p, nil
}

// Config returns the poller's settings, with the defaults filled in.
func (p *Poller) Config() PollerConfig { return p.config }

func (p *Poller) join(ctx context.Context) error {
	f, err := p.client.newFeed(ctx, feedConfig{
		group: p.config.Group, role: sharing, subscriptions: p.config.Subscriptions, start: p.config.Start,
		polled: true, autoCommit: !p.config.ManualCommit,
		patience:       math.MaxInt64, // The watchdog ends the wait for a batch.
		bufferMessages: p.config.BufferMessages, bufferBytes: p.config.BufferBytes,
	})
	if err != nil {
		return err
	}
	p.mu.Lock()
	closed := p.closed
	p.feed, p.expired, p.nextCommit = f, false, time.Now().Add(p.config.AutoCommitInterval)
	p.mu.Unlock()
	if closed {
		return cmp.Or(f.close(ctx), ErrClosed)
	}
	return nil
}

// watch starts the time until the next poll.
func (p *Poller) watch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	var watchdog *time.Timer
	watchdog = time.AfterFunc(p.config.MaxPollInterval, func() {
		p.mu.Lock()
		f, current := p.feed, p.watchdog == watchdog
		if current {
			p.expired = true
			f.abandon()
		}
		p.mu.Unlock()
		if current {
			f.warn("leaving the group", "error", p.expiry())
			_ = f.close(context.Background()) // It has nothing to commit.
		}
	})
	p.watchdog = watchdog
}

// unwatch needs p.mu.
func (p *Poller) unwatch() {
	if p.watchdog != nil {
		p.watchdog.Stop()
		p.watchdog = nil
	}
}

func (p *Poller) expiry() error {
	return fmt.Errorf("%w: there was none for %v, so this member left group %s, and what it had not committed will come again; "+
		"lower MaxPollRecords (now %d), handle a batch in parallel, or raise MaxPollInterval",
		ErrPollIntervalExceeded, p.config.MaxPollInterval, p.config.Group, p.config.MaxPollRecords)
}

// Poll returns between one and MaxPollRecords messages, each queue's in order,
// or waits until there are some or ctx ends. After [ErrPollIntervalExceeded] it
// joins the group again.
//
// At a message that cannot be decompressed it returns [ErrUnreadable], until
// [Poller.Seek] moves past it.
func (p *Poller) Poll(ctx context.Context) ([]*Delivery, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	default:
		return nil, invalid("settings: another goroutine is polling, and each poll finishes the batch before it; use a poller for each")
	}
	f, err := p.beginPoll(ctx)
	if err != nil {
		return nil, err
	}
	defer p.watch()
	defer context.AfterFunc(ctx, f.wakeTakers)()
	messages, err := p.await(ctx, f)
	for _, m := range messages {
		f.handedOut(ctx, m)
	}
	return messages, err
}

func (p *Poller) beginPoll(ctx context.Context) (*feed, error) {
	p.mu.Lock()
	p.unwatch()
	f, closed, expired := p.feed, p.closed, p.expired
	p.mu.Unlock()
	switch {
	case closed:
		return nil, ErrClosed
	case !expired:
		return f, nil
	}
	_ = f.close(context.Background()) // Waits for the watchdog's.
	if err := p.join(ctx); err != nil {
		return nil, err
	}
	return p.beginPoll(ctx)
}

func (p *Poller) await(ctx context.Context, f *feed) ([]*Delivery, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.finishBatch()
	alarm := time.AfterFunc(math.MaxInt64, f.wakeTakers)
	defer alarm.Stop()
	for ; !f.closing; f.offered.Wait() {
		if now := time.Now(); f.autoCommit && !now.Before(p.nextCommit) {
			f.markDone()
			p.nextCommit = now.Add(p.config.AutoCommitInterval)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if messages, err := f.takeBatch(p.config.MaxPollRecords); len(messages) > 0 || err != nil {
			return messages, err
		}
		if f.autoCommit {
			alarm.Reset(time.Until(p.nextCommit))
		}
	}
	return nil, ErrClosed
}

// Close leaves the group. With auto commit it first commits all that was polled.
func (p *Poller) Close(ctx context.Context) error {
	p.mu.Lock()
	p.unwatch()
	p.closed = true
	f := p.feed
	p.mu.Unlock()
	f.stopAll() // First, so that no poll takes another batch.
	f.mu.Lock()
	f.finishBatch()
	f.mu.Unlock()
	return f.close(ctx)
}
