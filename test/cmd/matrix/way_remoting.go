//go:build linux

package main

import (
	"context"

	"github.com/apogeemq/apogee/internal/bench"
)

var remotingWay = &way{id: "remoting", name: "Remoting", peer: rocketMQ, peerName: "RocketMQ", ours: remotingTrials, theirs: remotingTrials}

var remotingTrials = trials{
	sendSync: remotingSend, sendAsync: remotingSend, sendBatch: remotingSend,
	sendOneWay: onTopic(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		return topic.SendOneWay(ctx, t.sending())
	}),
	sendTimed: counted(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		return topic.SendTimed(ctx, bench.TimedConfig{SendConfig: t.sending(), Ahead: delay})
	}),
	sendTransactions: onTopic(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		return topic.Transact(ctx, t.sending())
	}),
	read: remotingDrain(1), readOrdered: remotingDrain(1), readBroadcast: remotingDrain(members),
	readByTag: remotingSift(bench.ByTag), readBySQL: remotingSift(bench.BySQL),
	readTail: onTopic(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		return topic.Latency(ctx, t.probing())
	}),
	readRetried: onMessages(func(ctx context.Context, t turn, topic *bench.Topic, messages []bench.Stored) (bench.Result, error) {
		return topic.Retry(ctx, t.sending(), messages)
	}),
	lookup: onMessages(func(ctx context.Context, t turn, topic *bench.Topic, messages []bench.Stored) (bench.Result, error) {
		return topic.Lookup(ctx, t.sending(), messages)
	}),
}

var remotingSend = counted(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
	return topic.Send(ctx, t.sending())
})

func remotingDrain(readers int) trial {
	return onBacklog(func(ctx context.Context, t turn, b backlog) (bench.Result, error) {
		return t.reread(func() (bench.Result, error) { return b.topic.Broadcast(ctx, b.Backlog, readers) })
	})
}

func remotingSift(filter bench.Filter) trial {
	return onBacklog(func(ctx context.Context, t turn, b backlog) (bench.Result, error) {
		return t.reread(func() (bench.Result, error) { return b.topic.Sift(ctx, b.Backlog, filter) })
	})
}
