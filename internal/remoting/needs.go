package remoting

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

// toolsGroup is the name under which mqadmin and Apogee's reader look at messages. It belongs to nobody.
const toolsGroup = "TOOLS_CONSUMER"

// need tells the broker's check what a request needs, and returns its refusal.
type need func(*session, *wire.Frame) error

// anyAccount is for a request that shows and changes nothing of anyone's, or only what the caller sees.
var anyAccount = always(auth.AnyAccount)

func always(n auth.Need) need {
	return func(s *session, _ *wire.Frame) error { return s.allow(n) }
}

// onTopic is the need for an action on a request's topic.
func onTopic(action auth.Action) need {
	return func(s *session, request *wire.Frame) error {
		return s.allow(auth.OnTopic(action, string(request.Field("topic"))))
	}
}

// onGroup is the need for an action on the group that a field names.
func onGroup(action auth.Action, field string) need {
	return func(s *session, request *wire.Frame) error {
		return s.allow(auth.OnGroup(action, string(request.Field(field))))
	}
}

func asGroupOnTopic(action auth.Action) need {
	return allOf(onGroup(action, "consumerGroup"), onTopic(action))
}

// atPosition is the need for an action on the topic of the message whose position a field has.
func atPosition(action auth.Action, field string) need {
	return func(s *session, request *wire.Frame) error {
		if s.broker.Accounts().Open() {
			return nil // That spares a read.
		}
		args := request.Args()
		position := args.Int64(field)
		if err := args.Err(); err != nil {
			return err
		}
		_, err := s.broker.AllowAt(s.caller(), action, position)
		return err
	}
}

func allOf(needs ...need) need {
	return func(s *session, request *wire.Frame) error {
		for _, n := range needs {
			if err := n(s, request); err != nil {
				return err
			}
		}
		return nil
	}
}

// canDecodeTopic keeps messages from a client that would drop them as malformed, and go on behind them.
func canDecodeTopic(_ *session, request *wire.Frame) error {
	if size := len(request.Field("topic")); size > message.MaxClassicTopicSize && request.Language != wire.GoLanguage {
		return fmt.Errorf("%w: this client cannot read a topic whose name has over %d characters, and this one has %d; use a shorter name, or a gRPC or Kafka client",
			broker.ErrInvalid, message.MaxClassicTopicSize, size)
	}
	return nil
}

func (s *session) admitPull(request *wire.Frame) error {
	if err := canDecodeTopic(s, request); err != nil {
		return err
	}
	args := request.Args()
	group, topic := string(request.Field("consumerGroup")), auth.OnTopic(auth.Subscribe, string(request.Field("topic")))
	if group == toolsGroup && args.OptionalInt32("sysFlag")&wire.PullCommitsOffset == 0 {
		return s.allow(topic)
	}
	return s.allow(auth.OnGroup(auth.Subscribe, group), topic)
}

// admitFirstCommit judges a commit that would make its group as any other first use of it.
func (s *session) admitFirstCommit(request *wire.Frame) error {
	group := string(request.Field("consumerGroup"))
	if _, err := s.broker.Group(group); err == nil {
		return nil
	}
	return s.allow(auth.OnGroup(auth.Subscribe, group))
}

// stillAllows judges a pull again, which may have waited since it was admitted.
func (s *session) stillAllows(p *pull) error {
	accounts, topic := s.broker.Accounts(), auth.OnTopic(auth.Subscribe, p.Topic)
	if p.Group == toolsGroup {
		return accounts.Check(s.caller(), topic)
	}
	return accounts.Check(s.caller(), auth.OnGroup(auth.Subscribe, p.Group), topic)
}

func (s *session) admitLocking(_ *wire.Frame, body lockRequest) error {
	needs := []auth.Need{auth.OnGroup(auth.Subscribe, body.Group)}
	// The name of a long group's locks is a hash, so only this field tells whose they are.
	if body.MembersOf != "" {
		if body.Group != wire.HandOverGroup(body.MembersOf) {
			return fmt.Errorf("%w: the members of group %.127q hand queues over under the name %q", broker.ErrInvalid, body.MembersOf, wire.HandOverGroup(body.MembersOf))
		}
		needs[0].Name = body.MembersOf
	}
	for i, q := range body.Queues {
		if i == 0 || q.Topic != body.Queues[i-1].Topic {
			needs = append(needs, auth.OnTopic(auth.Subscribe, q.Topic))
		}
	}
	return s.allow(needs...)
}

func (c *consumerData) needs() []auth.Need {
	needs := []auth.Need{auth.OnGroup(auth.Subscribe, c.Group)}
	for _, s := range c.Subscriptions {
		needs = append(needs, auth.OnTopic(auth.Subscribe, s.Topic))
	}
	return needs
}

var operators = always(auth.OperateCluster)

// createOrChange is checked before the one of them that applies, whose refusal tells what exists.
const createOrChange = auth.Create | auth.Administer
