package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	propertyDue = "TIMER_DELIVER_MS"
	// maxAhead is above what brokers take, so that their refusal can be seen.
	maxAhead = 365 * 24 * time.Hour
)

// TimedConfig shapes the load of producers whose messages are due later.
type TimedConfig struct {
	SendConfig
	From   time.Time     // What Ahead counts from; if zero, each message's send.
	Ahead  time.Duration // The least wait.
	Spread time.Duration // Bounds a random addition to it.
}

// Validate names what is wrong with c.
func (c TimedConfig) Validate() error {
	return errors.Join(c.ValidateSingly(), checkSpan("the time ahead", c.Ahead, maxAhead), checkSpan("the spread", c.Spread, maxAhead))
}

func checkSpan(name string, value, most time.Duration) error {
	if value < 0 || value > most {
		return fmt.Errorf("%s must be from 0 to %v, not %v", name, most, value)
	}
	return nil
}

// SendTimed is Send with a due time on each message. It does not wait for them.
// Due times are absolute, so the broker's clock must agree with this machine's.
func (t *Topic) SendTimed(ctx context.Context, config TimedConfig) (Result, error) {
	if err := config.Validate(); err != nil {
		return Result{}, err
	}
	content := newContent(config.BodySize, 1)
	content.due = func(_, from int64) int64 {
		if !config.From.IsZero() {
			from = config.From.UnixMilli()
		}
		return from + (config.Ahead + rand.N(config.Spread+1)).Milliseconds()
	}
	return t.send(ctx, config.SendConfig, content, nil)
}
