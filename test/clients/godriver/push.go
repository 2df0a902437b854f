package main

import (
	"context"
	"slices"
	"sync"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/apogeemq/apogee/test/clients/driver"
)

const suspendMillis = 50

// PushConsumer has a listener that fails where its config says.
type PushConsumer struct {
	inbox
	client    rocketmq.PushConsumer
	failOn    []string
	suspendOn sync.Map // A set of bodies.
}

func openPushConsumer(config driver.Config) (*PushConsumer, error) {
	options := consumerOptions(config)
	if config.Trace {
		options = append(options, consumer.WithTrace(traceConfig(config)))
	}
	client, err := rocketmq.NewPushConsumer(options...)
	if err != nil {
		return nil, err
	}
	c := &PushConsumer{client: client, inbox: newInbox(), failOn: config.FailOn}
	for _, body := range config.SuspendOn {
		c.suspendOn.Store(body, true)
	}
	for topic, expression := range config.Subscriptions {
		if err := client.Subscribe(topic, filter(config, expression), c.listen); err != nil {
			return nil, err
		}
	}
	return c, client.Start()
}

func (c *PushConsumer) listen(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	for _, delivery := range toDeliveries(messages) {
		c.inbox <- delivery
		_, suspend := c.suspendOn.LoadAndDelete(delivery.Message.Body)
		if suspend || slices.Contains(c.failOn, delivery.Message.Body) {
			return failure(ctx), nil
		}
	}
	return consumer.ConsumeSuccess, nil
}

func failure(ctx context.Context) consumer.ConsumeResult {
	orderly, ok := primitive.GetOrderlyCtx(ctx)
	if !ok {
		return consumer.ConsumeRetryLater
	}
	orderly.SuspendCurrentQueueTimeMillis = suspendMillis
	return consumer.SuspendCurrentQueueAMoment
}

func (c *PushConsumer) Close(driver.None, *driver.None) error { return c.client.Shutdown() }
