//go:build linux

package main

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load"
)

var errFirstTry = errors.New("the first try fails")

func (f *flow) classic(ctx context.Context, broker *harness.Apogee) error {
	return f.byClient(ctx, broker, false, func(ctx context.Context, c *client.Client, m client.Message, _ int, _ time.Time) error {
		_, err := c.Send(ctx, m)
		return err
	})
}

// oneWay may lose nothing either, as no connection fails.
func (f *flow) oneWay(ctx context.Context, broker *harness.Apogee) error {
	return f.byClient(ctx, broker, false, func(ctx context.Context, c *client.Client, m client.Message, _ int, _ time.Time) error {
		return c.SendOneWay(ctx, m)
	})
}

func (f *flow) ordered(ctx context.Context, broker *harness.Apogee) error {
	return f.byClient(ctx, broker, true, func(ctx context.Context, c *client.Client, m client.Message, lane int, _ time.Time) error {
		m.OrderingKey = strconv.Itoa(lane)
		_, err := c.Send(ctx, m)
		return err
	})
}

// timed has a few timers that outlast their segments, but not the run.
func (f *flow) timed(ctx context.Context, broker *harness.Apogee) error {
	const usual, longOneIn = 20 * time.Second, 100
	f.delay = func() time.Duration {
		if left := time.Until(f.end); left > usual && rand.IntN(longOneIn) == 0 {
			return rand.N(min(left, 10*time.Minute))
		}
		return rand.N(usual)
	}
	return f.byClient(ctx, broker, false, func(ctx context.Context, c *client.Client, m client.Message, _ int, due time.Time) error {
		m.DeliverAt = due
		_, err := c.Send(ctx, m)
		return err
	})
}

// transactional leaves some outcomes to the check-back, and rolls further messages back.
func (f *flow) transactional(ctx context.Context, broker *harness.Apogee) error {
	const oddOneIn = 20
	return f.byClient(ctx, broker, false, func(ctx context.Context, c *client.Client, m client.Message, _ int, _ time.Time) error {
		end := func(m client.Message, outcome client.Outcome) error {
			_, _, err := c.SendTransaction(ctx, m, func(context.Context, client.Receipt) (client.Outcome, error) { return outcome, nil })
			return err
		}
		switch rand.IntN(oddOneIn) {
		case 0:
			return end(m, client.Unknown)
		case 1:
			return errors.Join(end(m, client.Commit), end(client.Message{Topic: m.Topic, Body: bodyOf(unwanted)}, client.Rollback))
		}
		return end(m, client.Commit)
	})
}

func checkBack(_ context.Context, m *client.Delivery) (client.Outcome, error) {
	if numberOf(m.Body) == unwanted {
		return client.Rollback, nil
	}
	return client.Commit, nil
}

func connect(broker *harness.Apogee) (*client.Client, error) {
	return client.New(broker.NameServer, client.WithProducerGroup("soak"), client.WithChecker(checkBack), client.WithLogger(slog.New(slog.DiscardHandler)))
}

func (f *flow) byClient(
	ctx context.Context, broker *harness.Apogee, ordered bool, send func(context.Context, *client.Client, client.Message, int, time.Time) error,
) error {
	producer, err := connect(broker)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { producer.Close() })
	f.send = func(ctx context.Context, lane int, due time.Time, body []byte) error {
		return send(ctx, producer, client.Message{Topic: f.name, Body: body, Tag: "soak", Keys: []string{load.Key()}}, lane, due)
	}

	var order load.Order[string]
	handle := func(_ context.Context, m *client.Delivery) error {
		switch {
		case ordered:
			f.receive(m.Body, time.Now(), func(number uint64) error { return order.Check(m.OrderingKey, int64(number)) })
		case m.Retries == 0 && numberOf(m.Body)%failOneIn == 1:
			return errFirstTry
		default:
			f.receive(m.Body, time.Now(), nil)
		}
		return nil
	}
	f.consume = func(ctx context.Context) error {
		c, err := connect(broker)
		if err != nil {
			return err
		}
		config := client.ConsumerConfig{Group: f.name, Subscriptions: []client.Subscription{{Topic: f.name}}, Start: client.FromStart(), Ordered: ordered}
		if _, err = c.Consume(ctx, config, handle); err == nil {
			<-ctx.Done()
		}
		return errors.Join(err, c.Close())
	}
	return nil
}
