package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/apogeemq/apogee/client"
)

// readyLine is what a member prints once its client has started.
const readyLine = "ready"

// member is one instance of a service, with its client's default settings. It
// works on each message for a while and then prints its body. When its input
// ends, it shuts the client down and exits.
type member struct {
	Client     string        `arg:"" enum:"go,ours"`
	NameServer string        `arg:""`
	Name       string        `arg:"" help:"Of the topic and of the group."`
	Work       time.Duration `arg:""`
}

func (m *member) Run(ctx context.Context) error {
	start := m.startOurs
	if m.Client == stockGo {
		start = m.startStock
	}
	stop, err := start(ctx)
	if err != nil {
		return err
	}
	fmt.Println(readyLine)
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	return stop()
}

func (m *member) handle(body []byte) {
	time.Sleep(m.Work)
	fmt.Printf("%s\n", body)
}

func (m *member) startOurs(ctx context.Context) (stop func() error, err error) {
	c, err := client.New(m.NameServer)
	if err != nil {
		return nil, err
	}
	config := client.ConsumerConfig{Group: m.Name, Subscriptions: []client.Subscription{{Topic: m.Name}}, Start: client.FromStart()}
	_, err = c.Consume(ctx, config, func(_ context.Context, r *client.Delivery) error {
		m.handle(r.Body)
		return nil
	})
	return c.Close, err
}

func (m *member) startStock(context.Context) (stop func() error, err error) {
	rlog.SetLogLevel("error")
	c, err := rocketmq.NewPushConsumer(
		consumer.WithNsResolver(primitive.NewPassthroughResolver([]string{m.NameServer})),
		consumer.WithGroupName(m.Name),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	if err != nil {
		return nil, err
	}
	err = c.Subscribe(m.Name, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, r := range messages {
			m.handle(r.Body)
		}
		return consumer.ConsumeSuccess, nil
	})
	if err != nil {
		return nil, err
	}
	return c.Shutdown, c.Start()
}
