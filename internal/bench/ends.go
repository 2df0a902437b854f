package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

// Ends are the next offsets to be written, by broker and queue.
type Ends [][]int64

// since counts the messages that were added after from.
func (e Ends) since(from Ends) (messages int64) {
	for i, ends := range e {
		for queue, end := range ends {
			messages += end - from[i][queue]
		}
	}
	return messages
}

// Growth is how many messages have reached a topic's queues, and by when.
type Growth struct {
	Messages int64
	By       time.Time
}

// AwaitGrowth polls until the queues hold want messages beyond from, or have
// not grown for as long as quiet. Nobody else may be sending to the topic.
func (t *Topic) AwaitGrowth(ctx context.Context, from Ends, want int64, quiet time.Duration) (Growth, error) {
	return awaitGrowth(ctx, t.counter(from), want, quiet)
}

// counter counts the messages that the queues hold beyond from.
func (t *Topic) counter(from Ends) func(context.Context) (int64, error) {
	return func(ctx context.Context) (int64, error) {
		ends, err := t.Ends(ctx)
		return ends.since(from), err
	}
}

func awaitGrowth(ctx context.Context, count func(context.Context) (int64, error), want int64, quiet time.Duration) (Growth, error) {
	growth := Growth{By: time.Now()}
	for {
		askedAt := time.Now() // Asking many queues takes a while, which is not the sends' time.
		messages, err := count(ctx)
		if err != nil {
			return growth, err
		}
		if messages > growth.Messages {
			growth = Growth{messages, askedAt}
		}
		if growth.Messages > want {
			return growth, fmt.Errorf("%d messages were acknowledged, and the queues grew by %d", want, growth.Messages)
		}
		if growth.Messages == want || time.Since(growth.By) >= quiet {
			return growth, nil
		}
		if err := nap.For(ctx, pollInterval); err != nil {
			return growth, err
		}
	}
}

// Ends asks the brokers where the topic's queues end.
func (t *Topic) Ends(ctx context.Context) (Ends, error) {
	ends := make(Ends, len(t.brokers))
	for i, b := range t.brokers {
		var err error
		if ends[i], err = t.endsOn(ctx, b); err != nil {
			return nil, err
		}
	}
	return ends, nil
}

func (t *Topic) endsOn(ctx context.Context, b broker) ([]int64, error) {
	c, err := t.access.dial(ctx, b.address)
	if err != nil {
		return nil, err
	}
	defer c.close()
	_ = c.socket.SetDeadline(time.Now().Add(patience)) // If it fails, so does the write.
	ends := make([]int64, b.queues)
	err = c.inRounds(Limit{Messages: int64(b.queues)}.budget(1), maxPulls, func() time.Duration { return 0 }, wire.GetMaxOffset,
		func(request *wire.Encoder, queue int32) {
			request.Text("topic", t.name)
			request.Int("queueId", int64(queue))
		}, func(reply *wire.Frame, _ time.Duration) error {
			if err := refusal(reply); err != nil {
				return err
			}
			args := reply.Args()
			ends[reply.Opaque] = args.Int64("offset")
			return args.Err()
		})
	if err != nil {
		return nil, fmt.Errorf("ask %s where the queues end: %w", b.address, err)
	}
	return ends, nil
}
