//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load"
)

var clientWay = &way{id: "client", name: "Go client", peer: rocketMQ, peerName: "RocketMQ by our client", ours: clientTrials, theirs: clientTrials}

var clientTrials = trials{
	sendSync: clientSends(awaitSend), sendAsync: clientSends(awaitCallback), sendOneWay: clientSends(sendUnanswered), sendBatch: clientSends(sendTogether),
	sendTimed: clientSends(func(ctx context.Context, t turn, c *client.Client, m client.Message) (int, error) {
		m.Delay = delay
		return awaitSend(ctx, t, c, m)
	}),
	sendTransactions: clientSends(func(ctx context.Context, _ turn, c *client.Client, m client.Message) (int, error) {
		_, _, err := c.SendTransaction(ctx, m, func(context.Context, client.Receipt) (client.Outcome, error) { return client.Commit, nil })
		return 1, err
	}),
	trace: tracedSends,

	readOrdered: clientRereads, readRetried: clientRetries, readByTag: clientRereads, readBySQL: clientRereads, readBroadcast: clientRereads,
}

func (t turn) connect(ctx context.Context, topic string) (*client.Client, error) {
	options := []client.Option{
		client.WithLogger(slog.New(slog.DiscardHandler)), client.WithProducerGroup(topic),
		client.WithChecker(func(context.Context, *client.Delivery) (client.Outcome, error) { return client.Unknown, nil }),
	}
	if t.feature == trace {
		options = append(options, client.WithTrace(client.DefaultTraceTopic))
	}
	c, err := client.New(t.NameServer, options...)
	if err != nil {
		return nil, err
	}
	if err := c.Connect(ctx, topic); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// clientSend sends some messages like m, and says how many.
type clientSend func(ctx context.Context, t turn, c *client.Client, m client.Message) (int, error)

// clientSends share one client, as a program's do.
func clientSends(send clientSend) trial {
	return counted(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		run := load.Run{Limit: t.sending().Limit, Connections: 1, SideBySide: t.Connections * t.InFlight}
		if t.feature == sendOneWay {
			run.SideBySide = t.Connections
		}
		body, dial := load.Body(t.BodySize), func(ctx context.Context) (*client.Client, error) { return t.connect(ctx, topic.Name()) }
		return load.Repeat(ctx, run, dial, func(ctx context.Context, c *client.Client, tally *load.Tally) error {
			began := time.Now()
			count, err := send(ctx, t, c, client.Message{Topic: topic.Name(), Body: body, Tag: bench.MatchingTag, Keys: []string{load.Key()}})
			return tally.Note(count, began, err)
		})
	})
}

func awaitSend(ctx context.Context, _ turn, c *client.Client, m client.Message) (int, error) {
	_, err := c.Send(ctx, m)
	return 1, err
}

func awaitCallback(ctx context.Context, _ turn, c *client.Client, m client.Message) (int, error) {
	done := make(chan error, 1)
	if err := c.SendAsync(ctx, m, func(_ client.Receipt, err error) { done <- err }); err != nil {
		return 0, err
	}
	return 1, <-done
}

// sendUnanswered ends with an ordinary send, for the reason that bench's SendOneWay gives.
func sendUnanswered(ctx context.Context, t turn, c *client.Client, m client.Message) (int, error) {
	for range t.InFlight - 1 {
		if err := c.SendOneWay(ctx, m); err != nil {
			return 0, err
		}
	}
	_, err := c.Send(ctx, m)
	return t.InFlight, err
}

func sendTogether(ctx context.Context, t turn, c *client.Client, m client.Message) (int, error) {
	_, err := c.SendBatch(ctx, slices.Repeat([]client.Message{m}, t.BatchSize)...)
	return t.BatchSize, err
}

// tracedSends also checks that the broker has got trace records.
func tracedSends(ctx context.Context, t turn) (bench.Result, error) {
	began := time.Now()
	result, err := clientSends(awaitSend)(ctx, t)
	if err != nil {
		return result, err
	}
	c, err := client.New(t.NameServer)
	if err != nil {
		return result, err
	}
	defer c.Close()
	records, err := c.NewReader(ctx, client.ReaderConfig{
		Subscriptions: []client.Subscription{{Topic: client.DefaultTraceTopic}}, Start: client.FromTime(began), StopAtEnd: true,
	})
	if err == nil {
		_, err = records.Read(ctx)
	}
	if err != nil {
		return result, fmt.Errorf("read a trace record: %w", err)
	}
	return result, nil
}

var errFirstTry = errors.New("the first try fails")

// clientRereads has new groups read the backlog, as often as the other interfaces do.
var clientRereads = onBacklog(func(ctx context.Context, t turn, b backlog) (bench.Result, error) {
	return t.reread(func() (bench.Result, error) {
		result, err := consumeBacklog(ctx, t, b)
		if err == nil && result.Missing > 0 {
			err = fmt.Errorf("%d messages had not come after %v", result.Missing, patience)
		}
		return b.passedOver(result), err
	})
})

var clientRetries = onBacklog(func(ctx context.Context, t turn, b backlog) (bench.Result, error) {
	result, err := consumeBacklog(ctx, t, b)
	return afterDelay(result, b.stored), err
})

// consumeBacklog times a new group from its joining to the end of the backlog.
func consumeBacklog(ctx context.Context, t turn, b backlog) (bench.Result, error) {
	subscription, run := client.Subscription{Topic: b.topic.Name()}, load.Run{Connections: 1, SideBySide: 1, Polls: true}
	switch t.feature {
	case readByTag:
		subscription.Tags = bench.MatchingTag
	case readBySQL:
		subscription.SQL = bench.MatchingSQL
	case readBroadcast:
		run.Connections = members
	}
	run.Limit = bench.Limit{Duration: patience, Messages: b.wanted * int64(run.Connections)}
	config := client.ConsumerConfig{
		Group: "client-" + load.Key(), Subscriptions: []client.Subscription{subscription}, Start: client.FromStart(),
		Ordered: t.feature == readOrdered, Broadcast: t.feature == readBroadcast,
	}
	var order load.Order[int]
	dial := func(ctx context.Context) (*client.Client, error) { return t.connect(ctx, subscription.Topic) }
	result, err := load.Repeat(ctx, run, dial, func(ctx context.Context, c *client.Client, tally *load.Tally) error {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		_, err := c.Consume(ctx, config, func(_ context.Context, m *client.Delivery) error {
			switch {
			case m.Tag != bench.MatchingTag:
				fail(fmt.Errorf("tag %q came, and does not match", m.Tag))
			case t.feature == readRetried && m.Retries == 0:
				return errFirstTry
			case config.Ordered:
				if err := order.Check(m.Queue.ID, m.Offset); err != nil {
					fail(err)
				}
			}
			tally.Count(1)
			return nil
		})
		if err != nil {
			return err
		}
		<-ctx.Done()
		return context.Cause(ctx)
	})
	result.Missing = max(run.Messages-result.Messages, 0)
	return result, err
}
