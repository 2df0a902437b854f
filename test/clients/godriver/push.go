package main

import (
	"context"
	"sync"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/apogeemq/apogee/test/clients/driver"
)

const (
	inboxSize     = 4096
	suspendMillis = 50
)

// PushConsumer keeps what its listener is given until it is polled.
type PushConsumer struct {
	client    rocketmq.PushConsumer
	inbox     chan driver.Delivery
	suspendOn sync.Map // A set of bodies.
}

func openPushConsumer(config driver.Config) (*PushConsumer, error) {
	client, err := rocketmq.NewPushConsumer(consumerOptions(config)...)
	if err != nil {
		return nil, err
	}
	c := &PushConsumer{client: client, inbox: make(chan driver.Delivery, inboxSize)}
	for _, body := range config.SuspendOn {
		c.suspendOn.Store(body, true)
	}
	for topic, tags := range config.Subscriptions {
		if err := client.Subscribe(topic, byTag(tags), c.listen); err != nil {
			return nil, err
		}
	}
	return c, client.Start()
}

func (c *PushConsumer) listen(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
	for _, delivery := range toDeliveries(messages) {
		c.inbox <- delivery
		if _, suspend := c.suspendOn.LoadAndDelete(delivery.Message.Body); suspend {
			orderly, _ := primitive.GetOrderlyCtx(ctx)
			orderly.SuspendCurrentQueueTimeMillis = suspendMillis
			return consumer.SuspendCurrentQueueAMoment, nil
		}
	}
	return consumer.ConsumeSuccess, nil
}

//nolint:unparam // net/rpc serves only methods that return an error.
func (c *PushConsumer) Poll(_ driver.None, deliveries *[]driver.Delivery) error {
	select {
	case first := <-c.inbox:
		*deliveries = append(*deliveries, first)
	case <-time.After(driver.PollWait):
	}
	for range len(c.inbox) {
		*deliveries = append(*deliveries, <-c.inbox)
	}
	return nil
}

func (c *PushConsumer) Close(driver.None, *driver.None) error { return c.client.Shutdown() }
