package grpcapi

import (
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
)

// A need finds the names that a request is about, and asks the broker whether its
// caller may use them. Handlers take those names from the call, never from the request.

type (
	aboutTopic interface{ GetTopic() *pb.Resource }
	aboutGroup interface{ GetGroup() *pb.Resource }
)

func onTopic[R aboutTopic](action auth.Action) func(*call, R) error {
	return func(c *call, r R) (err error) {
		if c.topic, err = c.topicName(r.GetTopic()); err != nil {
			return err
		}
		return c.Broker.Allow(c.caller, auth.OnTopic(action, c.topic))
	}
}

func maySend(c *call, r *pb.SendMessageRequest) error {
	if len(r.Messages) == 0 {
		return refuse(pb.Code_MESSAGE_CORRUPTED, "the request has no message")
	}
	size := 0
	for i, m := range r.Messages {
		topic, err := c.topicName(m.GetTopic())
		if err != nil {
			return err
		}
		if i > 0 && topic != c.topic {
			return refuse(pb.Code_MESSAGE_CORRUPTED, "a request's messages must have one topic, and these have %s and %s", c.topic, topic)
		}
		c.topic, size = topic, size+len(m.GetBody())
	}
	return c.Broker.Allow(c.caller, auth.Sending(c.topic, len(r.Messages), size))
}

// mayBeMember lets any account pass that names no group, as producers do.
func mayBeMember[R aboutGroup](c *call, r R) (err error) {
	if r.GetGroup().GetName() == "" {
		return nil
	}
	if c.group, err = c.groupName(r.GetGroup()); err != nil {
		return err
	}
	return c.Broker.Allow(c.caller, auth.OnGroup(auth.Subscribe, c.group))
}

func mayConsume[R interface {
	aboutTopic
	aboutGroup
}](c *call, r R) error {
	return c.mayConsume(r.GetGroup(), r.GetTopic())
}

func mayReceive(c *call, r *pb.ReceiveMessageRequest) error {
	return c.mayConsume(r.Group, r.MessageQueue.GetTopic())
}

func (c *call) mayConsume(group, topic *pb.Resource) (err error) {
	if c.group, err = c.groupName(group); err != nil {
		return err
	}
	if c.topic, err = c.topicName(topic); err != nil {
		return err
	}
	return c.Broker.Allow(c.caller, auth.OnGroup(auth.Subscribe, c.group), auth.OnTopic(auth.Subscribe, c.topic))
}

// maySet is the need of a consumer's settings. It returns the topics' full names.
func (c *call) maySet(s *pb.Subscription) (group string, topics []string, err error) {
	if group, err = c.groupName(s.Group); err != nil {
		return "", nil, err
	}
	needs := []auth.Need{auth.OnGroup(auth.Subscribe, group)}
	for _, entry := range s.Subscriptions {
		topic, err := c.topicName(entry.GetTopic())
		if err != nil {
			return "", nil, err
		}
		topics, needs = append(topics, topic), append(needs, auth.OnTopic(auth.Subscribe, topic))
	}
	return group, topics, c.Broker.Allow(c.caller, needs...)
}
