package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// RetryDelay is the first of a broker's delay levels, unless it is set up otherwise.
const RetryDelay = time.Second

// Stored is how a message of a backlog can be asked for again.
type Stored struct {
	Key      string
	position int64
}

// List reads a backlog on a single broker.
func (t *Topic) List(ctx context.Context, backlog Backlog) (messages []Stored, err error) {
	if len(t.brokers) > 1 {
		return nil, fmt.Errorf("this workload needs one broker, and the topic is on %d", len(t.brokers))
	}
	_, err = t.drain(ctx, backlog, everything, 1, func(m message.Stored) error {
		messages = append(messages, Stored{string(m.Properties().Get(message.PropertyKeys)), m.Position()})
		return nil
	})
	if err == nil && len(messages) == 0 {
		err = errors.New("the backlog is empty")
	}
	return messages, err
}

// Lookup searches for the keys of listed messages, and checks what it finds.
func (t *Topic) Lookup(ctx context.Context, config SendConfig, messages []Stored) (Result, error) {
	const scatter = 7919 // A prime, so that neighbours are not asked for in turn.
	wanted := func(number int32) Stored { return messages[int64(number)*scatter%int64(len(messages))] }
	return t.ask(ctx, config, wire.QueryMessage, func(request *wire.Encoder, number int32) {
		request.Text("topic", t.name)
		request.Text("key", wanted(number).Key)
		request.Int("maxNum", pullSize)
		request.Int("beginTimestamp", 0)
		request.Int("endTimestamp", math.MaxInt64)
	}, func(reply *wire.Frame) error {
		// RocketMQ adds the messages whose keys have the same hash.
		for want, rest := wanted(reply.Opaque), reply.Body; ; {
			found, after, err := message.Cut(rest)
			if err != nil {
				return fmt.Errorf("the search for %s did not find its message: %w", want.Key, err)
			}
			if rest = after; found.Position() == want.position {
				return nil
			}
		}
	})
}

// Retry sends each listed message back, as a consumer does that has failed it, and
// counts those that reach the group's retry queue. Its time leaves out RetryDelay.
func (t *Topic) Retry(ctx context.Context, config SendConfig, messages []Stored) (Result, error) {
	config.Limit = Limit{Messages: int64(len(messages))}
	sent, err := t.ask(ctx, config, wire.SendBack, func(request *wire.Encoder, number int32) {
		request.Text("group", t.group)
		request.Int("offset", messages[number].position)
		request.Int("delayLevel", 1)
		request.Int("maxReconsumeTimes", 16)
		request.Text("originTopic", t.name)
	}, func(*wire.Frame) error { return nil })
	if err != nil {
		return Result{}, err
	}
	retries := Topic{access: t.access, name: naming.RetryTopic(t.group), brokers: []broker{{address: t.brokers[0].address, queues: 1}}}
	return AwaitArrivals(ctx, sent, RetryDelay, retries.counter(Ends{{0}}))
}

// ask measures requests that are no sends, and has check look at each reply of success.
func (t *Topic) ask(
	ctx context.Context, config SendConfig, code wire.Code, fill func(*wire.Encoder, int32), check func(reply *wire.Frame) error,
) (Result, error) {
	if err := config.ValidateSingly(); err != nil {
		return Result{}, err
	}
	budget := config.budget(1)
	return t.onConnections(ctx, config.Connections, func(_ broker, c *conn, m *meter) error {
		return c.inRounds(budget, config.InFlight, m.now, code, fill, func(reply *wire.Frame, took time.Duration) error {
			if reply.Code != wire.Success {
				m.fail(1, reply)
				return nil
			}
			m.succeed(1, 0, took)
			return check(reply)
		})
	})
}
