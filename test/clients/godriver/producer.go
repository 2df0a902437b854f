package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"github.com/apogeemq/apogee/test/clients/driver"
)

// Producer sends in every mode.
type Producer struct {
	*transactor
	client rocketmq.Producer
}

func openProducer(config driver.Config) (*Producer, error) {
	transactor, err := openTransactor(config)
	if err != nil {
		return nil, err
	}
	options := producerOptions(config, config.Name)
	if config.Trace {
		options = append(options, producer.WithTrace(traceConfig(config)))
	}
	client, err := rocketmq.NewProducer(options...)
	if err != nil {
		return nil, err
	}
	return &Producer{transactor, client}, client.Start()
}

func traceConfig(config driver.Config) *primitive.TraceConfig {
	trace := &primitive.TraceConfig{TraceTopic: config.TraceTopic, GroupName: config.Name, Resolver: resolver(config), Credentials: credentials(config)}
	if config.TraceCloud {
		trace.Access = primitive.Cloud
	}
	return trace
}

func producerOptions(config driver.Config, instance string) []producer.Option {
	return []producer.Option{
		producer.WithNsResolver(resolver(config)),
		producer.WithInstanceName(instance),
		producer.WithGroupName(config.Group),
		producer.WithNamespace(config.Namespace),
		producer.WithCredentials(credentials(config)),
		producer.WithTls(config.TLS),
		producer.WithQueueSelector(selector{producer.NewHashQueueSelector(), producer.NewRoundRobinQueueSelector()}),
	}
}

func (p *Producer) Close(driver.None, *driver.None) error {
	return errors.Join(p.client.Shutdown(), p.transactions.Shutdown())
}

func (p *Producer) Request(request driver.Message, body *string) error {
	reply, err := p.client.Request(context.Background(), driver.RequestTimeout, toMessage(request))
	if err != nil {
		return err
	}
	*body = string(reply.Body)
	return nil
}

func (p *Producer) Reply(reply driver.Reply, _ *driver.None) error {
	var request primitive.MessageExt
	request.WithProperties(reply.To.Properties)
	message, err := consumer.CreateReplyMessage(&request, nil)
	if err != nil {
		return err
	}
	message.Body = []byte(reply.Body) // CreateReplyMessage mistakes its body argument for properties.
	_, err = p.client.SendSync(context.Background(), message)
	return err
}

func (p *Producer) Send(send driver.Send, receipts *[]driver.Receipt) error {
	messages := make([]*primitive.Message, len(send.Messages))
	for i, m := range send.Messages {
		messages[i] = toMessage(m)
		if send.Mode == driver.Ordered {
			messages[i].WithShardingKey(m.Key)
		}
	}
	results, err := p.send(context.Background(), send, messages)
	if err != nil {
		return err
	}
	for _, result := range results {
		if result.Status != primitive.SendOK {
			return fmt.Errorf("send ended with %v", result)
		}
		*receipts = append(*receipts, driver.Receipt{
			ID: result.MsgID, OffsetID: result.OffsetMsgID, Queue: result.MessageQueue.QueueId, Offset: result.QueueOffset,
		})
	}
	return nil
}

func (p *Producer) send(ctx context.Context, send driver.Send, messages []*primitive.Message) ([]*primitive.SendResult, error) {
	switch send.Mode {
	case driver.Sync, driver.Ordered:
		return sendEach(messages, func(m *primitive.Message) (*primitive.SendResult, error) {
			return p.client.SendSync(ctx, m)
		})
	case driver.OneWay:
		_, err := sendEach(messages, func(m *primitive.Message) (*primitive.SendResult, error) {
			return nil, p.client.SendOneWay(ctx, m)
		})
		return nil, err
	case driver.Batch:
		result, err := p.client.SendSync(ctx, messages...)
		return []*primitive.SendResult{result}, err
	case driver.Async:
		return p.sendAsync(ctx, messages)
	case driver.Transaction:
		return p.sendInTransactions(ctx, send.Outcome, messages)
	default:
		return nil, fmt.Errorf("unknown send mode %q", send.Mode)
	}
}

func (p *Producer) sendAsync(ctx context.Context, messages []*primitive.Message) ([]*primitive.SendResult, error) {
	results, errs := make([]*primitive.SendResult, len(messages)), make([]error, len(messages))
	var callbacks sync.WaitGroup
	for i, m := range messages {
		callbacks.Add(1)
		callback := func(_ context.Context, result *primitive.SendResult, err error) {
			results[i], errs[i] = result, err
			callbacks.Done()
		}
		if err := p.client.SendAsync(ctx, callback, m); err != nil {
			return nil, err
		}
	}
	callbacks.Wait()
	return results, errors.Join(errs...)
}

func sendEach(messages []*primitive.Message, send func(*primitive.Message) (*primitive.SendResult, error)) ([]*primitive.SendResult, error) {
	results := make([]*primitive.SendResult, len(messages))
	for i, m := range messages {
		var err error
		if results[i], err = send(m); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func toMessage(m driver.Message) *primitive.Message {
	message := primitive.NewMessage(m.Topic, []byte(m.Body)).WithTag(m.Tag).WithKeys([]string{m.Key})
	for name, value := range m.Properties {
		message.WithProperty(name, value)
	}
	if m.DelayLevel > 0 {
		message.WithDelayTimeLevel(m.DelayLevel)
	}
	if m.DeliverAt > 0 {
		message.WithDelayTimestamp(time.UnixMilli(m.DeliverAt))
	}
	return message
}

// selector chooses per message, as the Go client fixes its selector per producer.
type selector struct{ sharded, other producer.QueueSelector }

func (s selector) Select(m *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	if m.GetShardingKey() != "" {
		return s.sharded.Select(m, queues, lastBroker)
	}
	return s.other.Select(m, queues, lastBroker)
}
