//go:build linux

package main

import (
	"context"
	"errors"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load/grpcload"
)

var grpcWay = &way{id: "grpc", name: "gRPC", peer: rocketMQ, peerName: "RocketMQ by gRPC", ours: grpcTrials, theirs: grpcTrials}

var grpcTrials = trials{
	sendSync: grpcSend(nil), sendAsync: grpcSend(nil), sendBatch: grpcSend(nil),
	sendTimed: grpcSend(grpcload.Timed(delay)), sendTransactions: grpcSend(grpcload.Transactional),
	read: onBacklog(grpcConsume), readByTag: onBacklog(grpcConsume), readRetried: onBacklog(grpcRetry), readOrdered: onTopic(grpcOrdered),
	readTail: onTopic(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		target, err := t.grpcGroup(ctx, topic)
		if err != nil {
			return bench.Result{}, err
		}
		return target.Latency(ctx, t.probing())
	}),
}

func (t turn) grpcTarget(topic *bench.Topic) grpcload.Target {
	return grpcload.Target{Address: t.GRPC, Topic: topic.Name(), AccessKey: t.Access.AccessKey, SecretKey: t.Access.SecretKey, TLS: t.tlsConfig()}
}

func (t turn) grpcGroup(ctx context.Context, topic *bench.Topic) (grpcload.Target, error) {
	target := t.grpcTarget(topic)
	if t.feature == readByTag {
		target.Tag = bench.MatchingTag
	}
	return target, target.MakeGroup(ctx, t.Broker, t.queues, t.feature == readOrdered)
}

func grpcSend(kind grpcload.Kind) trial {
	return counted(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		return t.grpcTarget(topic).Send(ctx, t.sending(), kind)
	})
}

func grpcConsume(ctx context.Context, t turn, b backlog) (bench.Result, error) {
	target, err := t.grpcGroup(ctx, b.topic)
	if err != nil {
		return bench.Result{}, err
	}
	result, err := target.Consume(ctx, bench.Limit{Duration: t.duration, Messages: b.wanted}, 0)
	return b.passedOver(result), err
}

func grpcRetry(ctx context.Context, t turn, b backlog) (bench.Result, error) {
	target, err := t.grpcGroup(ctx, b.topic)
	if err != nil {
		return bench.Result{}, err
	}
	result, err := target.Consume(ctx, bench.Limit{Duration: patience, Messages: b.stored}, delay)
	return afterDelay(result, b.stored), err
}

// grpcOrdered fills by gRPC, since order there goes by message group.
func grpcOrdered(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
	const messageGroups = 1000
	target, err := t.grpcGroup(ctx, topic)
	if err != nil {
		return bench.Result{}, err
	}
	sent, err := target.Send(ctx, t.sending(), grpcload.Ordered(messageGroups))
	if err = errors.Join(err, t.rest(ctx)); err != nil || sent.Messages == 0 {
		return sent, err
	}
	return target.Consume(ctx, bench.Limit{Duration: t.duration, Messages: sent.Messages}, 0)
}
