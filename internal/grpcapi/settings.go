package grpcapi

import (
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// sendRetries must be exponential, or producers fail to start.
var sendRetries = &pb.RetryPolicy{MaxAttempts: 3, Strategy: exponential(10*time.Millisecond, time.Second, 2)}

func exponential(first, last time.Duration, factor float64) *pb.RetryPolicy_ExponentialBackoff {
	return &pb.RetryPolicy_ExponentialBackoff{ExponentialBackoff: &pb.ExponentialBackoff{
		Initial: durationpb.New(first), Max: durationpb.New(last), Multiplier: float32(factor),
	}}
}

// takeSettings registers a client, and overwrites in its settings all that it adopts. It
// returns a consumer's group.
func (c *call) takeSettings(s *pb.Settings) (group string, err error) {
	s.Metric = &pb.Metric{}
	switch kind := s.GetClientType(); {
	case kind >= pb.ClientType_PULL_CONSUMER:
		return "", refuse(pb.Code_UNSUPPORTED, "a %v is not supported; use a producer, a simple consumer or a push consumer", kind)
	case s.GetPublishing() != nil:
		c.takePublishing(s.GetPublishing())
		s.BackoffPolicy = sendRetries
		return "", nil
	case s.GetSubscription() == nil:
		return "", refuse(pb.Code_UNRECOGNIZED_CLIENT_TYPE, "the settings are neither a producer's nor a consumer's")
	}
	subscription := s.GetSubscription()
	group, err = c.join(subscription, s.GetClientType() == pb.ClientType_PUSH_CONSUMER)
	config, delays := c.Broker.PopRetryDelays(group)
	subscription.Fifo, subscription.ReceiveBatchSize = &config.Ordered, new(int32(dispatch.MaxReceive))
	subscription.LongPollingTimeout = durationpb.New(usualPoll)
	s.BackoffPolicy = c.client.retryPolicy(config.MaxRetries, delays)
	return group, err
}

// forgetOwn drops the lists that no client reads back. Decoded, they can take megabytes.
func forgetOwn(s *pb.Settings) {
	s.AccessPoint, s.UserAgent = nil, nil
	if p := s.GetPublishing(); p != nil {
		p.Topics = nil
	} else {
		s.GetSubscription().Subscriptions = nil
	}
}

// takePublishing makes the client one to ask about the open transactions of its topics.
func (c *call) takePublishing(p *pb.Publishing) {
	for _, resource := range p.Topics {
		if topic, err := c.topicName(resource); err == nil && c.Broker.Sees(c.caller, auth.OnTopic(auth.Publish, topic)) {
			c.Broker.NoteProducer(c.client, topic, topic)
		}
	}
	p.MaxBodySize, p.ValidateMessageType = broker.MaxBodySize, true
}

// join names the group if the client may use it, even if it fails.
func (c *call) join(s *pb.Subscription, push bool) (string, error) {
	group, topics, err := c.maySet(s)
	if err != nil {
		return "", err
	}
	consumer := dispatch.Consumer{Group: group, Origin: c.client.origin, Push: push, Topics: make([]broker.TopicSubscription, len(topics))}
	for i, topic := range topics {
		consumer.Topics[i].Topic = topic
		if consumer.Topics[i].Expression, err = expressionOf(s.Subscriptions[i].Expression); err != nil {
			return group, err
		}
	}
	return group, c.joinAndWait(consumer)
}

func (c *call) joinAndWait(consumer dispatch.Consumer) error {
	commit, err := c.Broker.Dispatcher().Join(consumer)
	if err != nil {
		return err
	}
	return commit.Wait()
}

// retryPolicy tells a push consumer how long to wait after each failure.
func (c *client) retryPolicy(maxRetries int32, delays []time.Duration) *pb.RetryPolicy {
	policy := &pb.RetryPolicy{MaxAttempts: min(maxRetries, math.MaxInt32-1) + 1}
	if c.language != languageNode {
		list := new(pb.CustomizedBackoff)
		for _, delay := range delays {
			list.Next = append(list.Next, durationpb.New(delay))
		}
		policy.Strategy = &pb.RetryPolicy_CustomizedBackoff{CustomizedBackoff: list}
		return policy
	}
	// Given a list, Node.js would retry at once and give a FIFO message one attempt.
	// So it gets the curve that begins and ends as the list does.
	first := max(delays[0], time.Millisecond)
	last := max(delays[len(delays)-1], first)
	factor := math.Pow(float64(last)/float64(first), 1/float64(max(len(delays)-1, 1)))
	if c.takesSecondsForMilliseconds() {
		first, last = first*1000, last*1000
	}
	policy.Strategy = exponential(first, last, factor)
	return policy
}

// takesSecondsForMilliseconds holds for the Node.js releases that are known to. A later
// one that still does only retries too soon.
func (c *client) takesSecondsForMilliseconds() bool {
	const lastKnown = 8
	patch, err := strconv.ParseUint(strings.TrimPrefix(c.version, "1.0."), 10, 16)
	return err == nil && patch <= lastKnown
}
