package remoting

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

type subscriptionData struct {
	Topic    string `json:"topic"`
	Text     string `json:"subString"`
	Language string `json:"expressionType"`
	Version  int64  `json:"subVersion"`
}

type consumerData struct {
	Group         string             `json:"groupName"`
	Type          enum               `json:"consumeType"`
	Model         enum               `json:"messageModel"`
	From          enum               `json:"consumeFromWhere"`
	Subscriptions []subscriptionData `json:"subscriptionDataSet"`
	HandsOver     bool               `json:"handsOver"` // Only from Apogee's client.
}

// enum is the name of a Java constant, or its number as the C++ client sends it.
type enum string

func (e *enum) UnmarshalJSON(text []byte) error {
	*e = enum(bytes.Trim(text, `"`))
	return nil
}

func (e enum) is(name, number enum) bool { return e == name || e == number }

func (c *consumerData) consumer(version int32) broker.Consumer {
	consumer := broker.Consumer{Group: c.Group, Start: c.start()}
	consumer.Traits = broker.Traits{
		Broadcast: c.Model.is("BROADCASTING", "0"), Polls: c.polls(), Manual: consumer.Start == bookmark.StartManual, HandsOver: c.HandsOver,
		KeepsLocks: version == wire.GoClientVersion,
	}
	for _, s := range c.Subscriptions {
		consumer.Topics = append(consumer.Topics, broker.TopicSubscription{Topic: s.Topic, Expression: expression(s.Language, s.Text), Version: s.Version})
	}
	return consumer
}

func (c *consumerData) polls() bool { return c.Type.is("CONSUME_ACTIVELY", "0") }

func (c *consumerData) start() bookmark.Start {
	switch {
	case c.From.is("CONSUME_FROM_FIRST_OFFSET", "4"):
		return bookmark.StartFirst
	case c.From.is("CONSUME_FROM_TIMESTAMP", "5"):
		return bookmark.StartAtTime
	case !c.polls():
		return bookmark.StartLast
	// Java's pull consumers say "last" whatever they are set to. The lite one
	// follows its setting, and is known by its subscriptions having versions.
	case slices.ContainsFunc(c.Subscriptions, func(s subscriptionData) bool { return s.Version != 0 }):
		return bookmark.StartUnstated
	default:
		return bookmark.StartManual
	}
}

func (s *session) heartbeat(request *wire.Frame) error {
	var body struct {
		ClientID  string         `json:"clientID"`
		Consumers []consumerData `json:"consumerDataSet"`
		Producers []struct {
			Group string `json:"groupName"`
		} `json:"producerDataSet"`
	}
	if err := decodeBody(request, &body); err != nil {
		return err
	}
	s.notePops(body.ClientID, body.Consumers)
	s.stated = statedFilter{} // The heartbeat may change what it means.
	for _, p := range body.Producers {
		s.broker.IdentifyProducer(s, body.ClientID)
		s.broker.NoteProducer(s, p.Group, "")
	}
	// One client may hold many groups, and a bad one must not starve the rest.
	var last *broker.Commit
	var firstErr error
	origin := broker.Origin{ClientID: body.ClientID, Address: s.conn.Remote.String(), Release: release(request.Version)}
	standing := s.keptStanding()
	for _, c := range body.Consumers {
		needs := c.needs()
		if c.Group == toolsGroup && !s.sees(needs...) {
			continue // A tool reads without being a member.
		}
		var commit *broker.Commit
		err := s.allow(needs...)
		if err == nil {
			commit, err = s.broker.Heartbeat(s, origin, c.consumer(request.Version))
		}
		if err == nil {
			standing[c.Group] = needs
		}
		last, firstErr = cmp.Or(commit, last), cmp.Or(firstErr, err)
	}
	s.identity.standing.Store(&standing)
	s.reviewStanding() // An account may have changed meanwhile.
	return s.acknowledge(request, last, firstErr)
}

// release names the RocketMQ release that a header's version stands for. From 4.0.0
// on each has two numbers, and each part of its name has ten values.
func release(version int32) string {
	const first = 213
	if version < first {
		return ""
	}
	n := (version - first + 1) / 2
	return fmt.Sprintf("%d.%d.%d", 4+n/100, n/10%10, n%10)
}

func (s *session) unregister(request *wire.Frame) error {
	s.broker.Leave(s, string(request.Field("consumerGroup")), string(request.Field("clientID")))
	s.leavePops(string(request.Field("consumerGroup")))
	s.broker.ProducerLeft(s, string(request.Field("producerGroup")))
	s.sends.noted = false
	s.conn.Answer(request.Header, transport.Answer{})
	return nil
}

func (s *session) listConsumers(request *wire.Frame) error {
	group, came := string(request.Field("consumerGroup")), time.Now()
	s.inquire(request.Header, group, func(mustAnswer bool) (*result, time.Duration) {
		ids, wait, commit, err := s.broker.Members(s, group, came)
		switch {
		// The Go client takes an error for an empty list, and keeps its queues only if no answer comes.
		case err != nil, wait > 0 && mustAnswer:
			return nil, 0
		case len(ids) == 0:
			// An empty list would make Java drop its queues, and an error makes it keep them.
			return &result{Answer: transport.Answer{Code: wire.SystemError, Remark: fmt.Sprintf("no consumer of group %.127q is online", group)}, commit: commit}, wait
		}
		return &result{Answer: transport.JSON(struct {
			IDs []string `json:"consumerIdList"`
		}{ids}), commit: commit}, 0
	})
	return nil
}

func (s *session) checkSubscription(request *wire.Frame) error {
	var body struct {
		Subscription subscriptionData `json:"subscriptionData"`
	}
	if err := decodeBody(request, &body); err != nil {
		return err
	}
	_, err := filter.Compile(expression(body.Subscription.Language, body.Subscription.Text))
	return s.acknowledge(request, nil, err)
}
