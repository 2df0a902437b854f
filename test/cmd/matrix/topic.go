//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
)

// topicTrial is a trial on Apogee or RocketMQ. Whatever its interface, its topic is made, filled and counted by Remoting.
type topicTrial func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error)

func onTopic(run topicTrial) trial {
	return func(ctx context.Context, t turn) (result bench.Result, err error) {
		err = t.WithTopicBy(ctx, t.access(), t.queues, func(topic *bench.Topic) (err error) {
			result, err = run(ctx, t, topic)
			return err
		})
		return result, err
	}
}

// counted goes by the messages that reach the topic's queues.
func counted(send topicTrial) trial {
	return onTopic(func(ctx context.Context, t turn, topic *bench.Topic) (bench.Result, error) {
		var held time.Duration
		if t.feature == sendTimed {
			held = delay
		}
		return topic.Arrivals(ctx, held, func() (bench.Result, error) { return send(ctx, t, topic) })
	})
}

// backlog is a topic that has been filled.
type backlog struct {
	bench.Backlog
	topic *bench.Topic
	// wanted counts the messages that the row's consumer is to get, of those stored.
	stored, wanted int64
}

func onBacklog(use func(context.Context, turn, backlog) (bench.Result, error)) trial {
	return onTopic(func(ctx context.Context, t turn, topic *bench.Topic) (result bench.Result, err error) {
		b := backlog{topic: topic}
		if t.feature == readByTag || t.feature == readBySQL {
			if b.Backlog, _, err = topic.FillSparse(ctx, bench.SparseConfig{SendConfig: t.filling(), OneIn: oneIn}); err == nil {
				result, err = topic.Sift(ctx, b.Backlog, bench.ByTag)
			}
			b.stored, b.wanted = result.Messages, result.Matches
		} else {
			b.Backlog, result, err = topic.Fill(ctx, t.filling())
			b.stored, b.wanted = result.Messages, result.Messages
		}
		if err = errors.Join(err, t.rest(ctx)); err != nil || b.wanted == 0 {
			return bench.Result{Failures: result.Failures}, err
		}
		return use(ctx, t, b)
	})
}

// passedOver restates the result of a consumer by the part of the backlog that it has gone through.
func (b backlog) passedOver(result bench.Result) bench.Result {
	result.Messages = result.Messages * b.stored / b.wanted
	return result.Over(result.Elapsed)
}

func onMessages(use func(context.Context, turn, *bench.Topic, []bench.Stored) (bench.Result, error)) trial {
	return onBacklog(func(ctx context.Context, t turn, b backlog) (bench.Result, error) {
		messages, err := b.topic.List(ctx, b.Backlog)
		if err != nil {
			return bench.Result{}, err
		}
		return use(ctx, t, b.topic, messages)
	})
}
