//go:build linux

package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load/kafkaload"
	"github.com/apogeemq/apogee/test/rig"
)

var kafkaWay = &way{id: "kafka", name: "Kafka", peer: kafka, peerName: "Kafka", ours: kafkaTrials, theirs: kafkaTrials, spares: func(r *row) string {
	switch {
	case r.replicated:
		return "not set up"
	case r.queues > 1000:
		return "not run: a directory and files for each"
	}
	return ""
}}

var kafkaTrials = trials{
	sendSync: kafkaProduce, sendAsync: kafkaProduce, sendOneWay: kafkaProduce, sendBatch: kafkaProduce,
	read: kafkaFetch(1), readOrdered: kafkaFetch(1), readBroadcast: kafkaFetch(members),
	readTail: onKafkaTopic(func(ctx context.Context, t turn, topic *kafkaload.Topic) (bench.Result, error) {
		return topic.Latency(ctx, t.probing())
	}),
}

func onKafkaTopic(run func(context.Context, turn, *kafkaload.Topic) (bench.Result, error)) trial {
	return func(ctx context.Context, t turn) (result bench.Result, err error) {
		target := kafkaload.Target{Address: t.Kafka, Partitions: t.queues}
		if t.system == apogee || t.tls && t.accounts {
			target.Address, target.Access = t.SecuredKafka, t.access()
		}
		if t.system == kafka && !t.onlyReads() {
			target.Settings = map[string]string{"flush.messages": "1"}
		}
		err = rig.Lend(ctx, t.Instance, func() (*kafkaload.Topic, error) { return kafkaload.Open(ctx, target) }, func(topic *kafkaload.Topic) (err error) {
			result, err = run(ctx, t, topic)
			return err
		})
		return result, err
	}
}

// asKafka keeps as many messages in flight in the way of Kafka's producers: in up to 4 requests,
// each with a batch for one partition, which is as their sticky partitioner makes them.
func asKafka(config bench.SendConfig) kafkaload.ProduceConfig {
	const mostRequests, mostBytes = 4, 16 * kibibyte // The second is their batch.size.
	if config.BatchSize > 1 {
		config.Connections, config.InFlight = config.Connections*config.InFlight/mostRequests, mostRequests
		return kafkaload.ProduceConfig{SendConfig: config}
	}
	requests := min(config.InFlight, mostRequests)
	records := config.InFlight / requests
	config.InFlight, config.BatchSize = requests, min(records, max(mostBytes/config.BodySize, 1))
	return kafkaload.ProduceConfig{SendConfig: config, Spread: records / config.BatchSize}
}

var kafkaProduce = onKafkaTopic(func(ctx context.Context, t turn, topic *kafkaload.Topic) (bench.Result, error) {
	config := asKafka(t.sending())
	config.OneWay = t.feature == sendOneWay
	return topic.Produce(ctx, config)
})

func kafkaFetch(readers int) trial {
	return onKafkaTopic(func(ctx context.Context, t turn, topic *kafkaload.Topic) (bench.Result, error) {
		sent, err := topic.Produce(ctx, asKafka(t.filling()))
		if err = errors.Join(err, t.rest(ctx)); err != nil {
			return sent, err
		}
		return t.reread(func() (bench.Result, error) {
			var all errgroup.Group
			var records atomic.Int64
			began := time.Now()
			for range readers {
				all.Go(func() error {
					fetched, err := topic.Fetch(ctx, 1, 0)
					records.Add(fetched.Messages)
					return err
				})
			}
			err := all.Wait()
			return bench.Result{Messages: records.Load(), Elapsed: time.Since(began)}, err
		})
	})
}
