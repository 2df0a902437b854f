package main

import (
	"strings"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/apogeemq/apogee/test/clients/driver"
)

func consumerOptions(config driver.Config) []consumer.Option {
	options := []consumer.Option{
		consumer.WithNsResolver(resolver(config)),
		consumer.WithInstance(config.Name),
		consumer.WithGroupName(config.Group),
		consumer.WithConsumerOrder(config.Orderly),
		consumer.WithNamespace(config.Namespace),
		consumer.WithCredentials(credentials(config)),
		consumer.WithTls(config.TLS),
	}
	if config.Broadcast {
		options = append(options, consumer.WithConsumerModel(consumer.BroadCasting))
	}
	if config.MaxRetries > 0 {
		options = append(options, consumer.WithMaxReconsumeTimes(config.MaxRetries))
	}
	if config.FromFirst {
		options = append(options, consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	}
	if config.FromTime != "" {
		options = append(options,
			consumer.WithConsumeFromWhere(consumer.ConsumeFromTimestamp), consumer.WithConsumeTimestamp(config.FromTime))
	}
	return options
}

func filter(config driver.Config, expression string) consumer.MessageSelector {
	if config.SQL {
		return consumer.MessageSelector{Type: consumer.SQL92, Expression: expression}
	}
	return consumer.MessageSelector{Type: consumer.TAG, Expression: expression}
}

func toDeliveries(messages []*primitive.MessageExt) []driver.Delivery {
	deliveries := make([]driver.Delivery, len(messages))
	for i, m := range messages {
		deliveries[i] = driver.Delivery{
			Message: driver.Message{
				Topic: m.Topic, Tag: m.GetTags(), Key: strings.TrimSpace(m.GetKeys()),
				Body: string(m.Body), Properties: m.GetProperties(),
			},
			Receipt: driver.Receipt{ID: m.MsgId, OffsetID: m.OffsetMsgId, Queue: m.Queue.QueueId, Offset: m.QueueOffset},
			Retries: int(m.ReconsumeTimes), Time: time.Now().UnixMilli(),
		}
	}
	return deliveries
}
