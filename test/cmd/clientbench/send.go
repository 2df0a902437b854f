package main

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/client"
)

const (
	senders = 64
	// window bounds the asynchronous sends of both clients, as Apache's has no bound of its own.
	window = 1024
	// sendTimeout lets a slow disk make a run slow, and not fail it.
	sendTimeout = time.Minute
)

// sender is either client, ready to send the trial's message.
type sender struct {
	sync  func() error
	async func(done func(error)) (send func() error)
	close func() error
}

func init() {
	for _, body := range []struct {
		name        string
		size, count int
		compress    bool // Both clients do by default.
	}{{"128 B", 128, 200_000, true}, {"16 KiB", 16 << 10, 10_000, true}, {"16 KiB uncompressed", 16 << 10, 10_000, false}} {
		for _, mode := range []struct {
			name string
			run  func(sender, int) error
		}{{fmt.Sprint(senders, " senders"), sendSync}, {"async", sendAsync}} {
			with := func(open func(context.Context, *trial, bool) (sender, error)) func(context.Context, *trial) error {
				return func(ctx context.Context, t *trial) error {
					s, err := open(ctx, t, body.compress)
					if err != nil {
						return err
					}
					defer func() { _ = s.close() }()
					if err := mode.run(s, t.count/20+1); err != nil { // Creates the topic, and warms up.
						return err
					}
					return t.measure(func() error { return mode.run(s, t.count) })
				}
			}
			rows = append(rows, row{"send " + body.name + ", " + mode.name, body.size, body.count, with(ourSender), with(apacheSender)})
		}
	}
}

func sendSync(s sender, count int) error {
	var all errgroup.Group
	var taken atomic.Int64
	for range senders {
		all.Go(func() (err error) {
			for err == nil && taken.Add(1) <= int64(count) {
				err = s.sync()
			}
			return err
		})
	}
	return all.Wait()
}

func sendAsync(s sender, count int) error {
	results := make(chan error, window)
	send := s.async(func(err error) { results <- err })
	for i := range count + window {
		if i >= window {
			if err := <-results; err != nil {
				return err
			}
		}
		if i < count {
			if err := send(); err != nil {
				return err
			}
		}
	}
	return nil
}

func ourSender(ctx context.Context, t *trial, compress bool) (sender, error) {
	options := []client.Option{client.WithSendTimeout(sendTimeout)}
	if !compress {
		options = append(options, client.WithCompression(client.NoCompression, 0))
	}
	c, err := client.New(t.nameServer, options...)
	if err != nil {
		return sender{}, err
	}
	m := client.Message{Topic: t.name, Body: t.body, Tag: "paid"}
	return sender{
		sync: func() error {
			_, err := c.Send(ctx, m)
			return err
		},
		async: func(done func(error)) func() error {
			callback := func(_ client.Receipt, err error) { done(err) }
			return func() error { return c.SendAsync(ctx, m, callback) }
		},
		close: c.Close,
	}, nil
}

func apacheSender(ctx context.Context, t *trial, compress bool) (sender, error) {
	options := []producer.Option{
		producer.WithNsResolver(primitive.NewPassthroughResolver([]string{t.nameServer})),
		producer.WithInstanceName(t.name), producer.WithGroupName(t.name), producer.WithSendMsgTimeout(sendTimeout),
	}
	if !compress {
		options = append(options, producer.WithCompressMsgBodyOverHowmuch(math.MaxInt32))
	}
	p, err := rocketmq.NewProducer(options...)
	if err != nil {
		return sender{}, err
	}
	// The client writes an id into a message, so each send needs a new one.
	message := func() *primitive.Message { return primitive.NewMessage(t.name, t.body).WithTag("paid") }
	return sender{
		sync: func() error {
			_, err := p.SendSync(ctx, message())
			return err
		},
		async: func(done func(error)) func() error {
			callback := func(_ context.Context, _ *primitive.SendResult, err error) { done(err) }
			return func() error { return p.SendAsync(ctx, callback, message()) }
		},
		close: p.Shutdown,
	}, p.Start()
}
