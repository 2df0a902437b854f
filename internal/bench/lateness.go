package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/nap"
)

const (
	// DefaultAhead still leaves RocketMQ a wait, after it has rounded down to the second.
	DefaultAhead = 2 * time.Second
	maxTimerRate = 1_000_000
)

// LatenessConfig shapes a run that times the firing of timers.
type LatenessConfig struct {
	SendConfig
	Rate  int           // Timers a second, both sent and falling due.
	Ahead time.Duration // From a send to its due time.
}

// Validate names what is wrong with c.
func (c LatenessConfig) Validate() error {
	// A longer wait for the first timer would look like a stalled broker.
	return errors.Join(c.ValidateSingly(), checkRange("the rate", c.Rate, maxTimerRate), checkSpan("the time ahead", c.Ahead, patience/2))
}

// Lateness sends timers at a steady rate, while consumers wait in a long poll
// on every queue, and ends when all have come. Its latency is from a due time
// to the receipt; an early timer counts as 0 there, and in the result's Early.
// Nobody else may be sending to the topic.
func (t *Topic) Lateness(ctx context.Context, config LatenessConfig) (Result, error) {
	if err := config.Validate(); err != nil {
		return Result{}, err
	}
	var received atomic.Int64
	var tasks []task
	allCame, finish := context.WithCancel(context.Background())
	defer finish()
	for _, b := range t.brokers {
		c, err := t.waitAtEnds(ctx, b)
		if err != nil {
			return Result{}, err
		}
		defer c.conn.close()
		context.AfterFunc(allCame, c.conn.close)
		tasks = append(tasks, func(ctx context.Context, m *meter) error {
			defer context.AfterFunc(ctx, c.conn.close)()
			c.inspect = m.timeTimer
			err := c.follow(m, func(d delivery) { received.Add(int64(d.messages)) })
			if allCame.Err() != nil {
				return nil
			}
			return err
		})
	}

	var sent Result
	result, err := t.measure(ctx, append(tasks, func(ctx context.Context, _ *meter) (err error) {
		sent, err = t.sendSteadily(ctx, config)
		for err == nil && received.Load() < sent.Messages {
			err = nap.For(ctx, pollInterval)
		}
		if err == nil {
			finish()
		}
		return err
	})...)
	// Receipts start only once the first timer is due.
	result.Rate, result.BodyRate, result.WorstRate, result.Failures = sent.Rate, sent.BodyRate, sent.WorstRate, sent.Failures
	if result.Messages != sent.Messages {
		err = errors.Join(err, fmt.Errorf("%d timers were acknowledged, and %d came", sent.Messages, result.Messages))
	}
	return result, err
}

func (t *Topic) sendSteadily(ctx context.Context, config LatenessConfig) (Result, error) {
	content, pace := newContent(config.BodySize, 1), newPace(config.Rate)
	// By the pace and not by the send, so that timers fall due evenly even if sends bunch.
	content.due = func(number, _ int64) int64 { return pace.moment(number).Add(config.Ahead).UnixMilli() }
	silent := *t
	silent.OnProgress = nil // Progress is that of the receipts.
	return silent.send(ctx, config.SendConfig, content, pace)
}

func (m *meter) timeTimer(timer message.Stored) error {
	due, err := strconv.ParseInt(string(timer.Properties().Get(propertyDue)), 10, 64)
	if err != nil {
		return fmt.Errorf("a message has no due time; use a topic without other producers: %w", err)
	}
	m.succeed(1, len(timer.Body()), time.Since(time.UnixMilli(due)))
	return nil
}
