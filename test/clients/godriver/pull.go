package main

import (
	"context"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// PullConsumer is both the pull and the lite-pull consumer, as in the Go client.
type PullConsumer struct{ client rocketmq.PullConsumer }

func openPullConsumer(config driver.Config) (*PullConsumer, error) {
	client, err := rocketmq.NewPullConsumer(consumerOptions(config)...)
	if err != nil {
		return nil, err
	}
	for topic, expression := range config.Subscriptions {
		if err := client.Subscribe(topic, filter(config, expression)); err != nil {
			return nil, err
		}
	}
	if queue := config.Assign; queue != nil {
		if err := client.Assign(queue.Topic, []*primitive.MessageQueue{toQueue(*queue)}); err != nil {
			return nil, err
		}
	}
	return &PullConsumer{client}, client.Start()
}

func (c *PullConsumer) Poll(_ driver.None, deliveries *[]driver.Delivery) error {
	request, err := c.client.Poll(context.Background(), driver.PollWait)
	if consumer.IsNoNewMsgError(err) {
		return nil
	}
	if err != nil {
		return err
	}
	*deliveries = toDeliveries(request.GetMsgList())
	c.client.ACK(context.Background(), request, consumer.ConsumeSuccess)
	return nil
}

func (c *PullConsumer) Commit(topic string, _ *driver.None) error {
	return c.client.PersistOffset(context.Background(), topic)
}

//nolint:unparam // net/rpc serves only methods that return an error.
func (c *PullConsumer) Seek(to driver.Position, _ *driver.None) error {
	c.client.SeekOffset(toQueue(to.Queue), to.Offset)
	return nil
}

func (c *PullConsumer) OffsetAt(at driver.Moment, offset *int64) (err error) {
	*offset, err = c.client.OffsetForTimestamp(toQueue(at.Queue), at.Time)
	return err
}

func (c *PullConsumer) Pull(pull driver.Pull, pulled *driver.Pulled) error {
	result, err := c.client.PullFrom(context.Background(), toQueue(pull.From.Queue), pull.From.Offset, pull.Limit)
	if err != nil {
		return err
	}
	*pulled = driver.Pulled{
		OffsetIllegal: result.Status == primitive.PullOffsetIllegal,
		Next:          result.NextBeginOffset, Min: result.MinOffset, Max: result.MaxOffset,
		Deliveries: toDeliveries(result.GetMessageExts()),
	}
	return nil
}

func (c *PullConsumer) Close(driver.None, *driver.None) error { return c.client.Shutdown() }

func toQueue(queue driver.Queue) *primitive.MessageQueue {
	return &primitive.MessageQueue{Topic: queue.Topic, BrokerName: queue.Broker, QueueId: queue.ID}
}
