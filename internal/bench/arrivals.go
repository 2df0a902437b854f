package bench

import (
	"context"
	"time"
)

// arrivalPatience is how long the queues may stand still before the messages that
// are missing count as lost. RocketMQ drops one-way requests that it cannot keep up with.
const arrivalPatience = 2 * time.Second

// Arrivals runs send, by whatever protocol, and restates its result by what has reached
// the topic's queues. Nobody else may be sending to the topic.
func (t *Topic) Arrivals(ctx context.Context, delay time.Duration, send func() (Result, error)) (Result, error) {
	from, err := t.Ends(ctx)
	if err != nil {
		return Result{}, err
	}
	sent, err := send()
	if err != nil {
		return Result{}, err // Sends alone are no result.
	}
	return AwaitArrivals(ctx, sent, delay, t.counter(from))
}

// AwaitArrivals polls count until all that was just sent is there, or no more comes.
// Its result has the messages that are, over the time until the last was. That time
// leaves out delay, for which each was meant to be held back.
func AwaitArrivals(ctx context.Context, sent Result, delay time.Duration, count func(context.Context) (int64, error)) (Result, error) {
	sentBy := time.Now()
	growth, err := awaitGrowth(ctx, count, sent.Messages, delay+arrivalPatience)
	if err != nil {
		return Result{}, err
	}
	sent.Missing, sent.Messages = sent.Messages-growth.Messages, growth.Messages
	return sent.Over(sent.Elapsed + max(growth.By.Sub(sentBy)-delay, 0)), nil
}
