package remoting

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/bookmark"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// describeClient knows the language and version only of a client that speaks this protocol.
func describeClient(client any, id, address string) object {
	described := object{"clientId": withoutControls(id), "clientAddr": address, "language": "OTHER", "version": wire.Version}
	if other, isOurs := client.(*session); isOurs {
		first := other.first.Load()
		described["language"], described["version"] = first.Language.String(), max(first.Version, 0)
	}
	return described
}

// withoutControls is for a client's own text, which mqadmin prints as it is.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func notOnline(code wire.Code, format string, args ...any) transport.Answer {
	return transport.Answer{Code: code, Remark: fmt.Sprintf(format+" is not online", args...)}
}

var startNames = map[bookmark.Start]string{bookmark.StartFirst: "CONSUME_FROM_FIRST_OFFSET", bookmark.StartAtTime: "CONSUME_FROM_TIMESTAMP"}

func (s *session) listMembers(request *wire.Frame) error {
	group := string(request.Field("consumerGroup"))
	return s.report(request, func() (transport.Answer, error) {
		members := s.broker.Connections(group)
		if len(members) == 0 {
			return notOnline(wire.ConsumerNotOnline, "group %.127q", group), nil
		}
		var connections []object
		var anyTopic string
		subscriptions := map[string]object{}
		for _, m := range members {
			connections = append(connections, describeClient(m.Client, m.ClientID, m.Address))
			for topic, subscription := range m.Subscriptions {
				if anyTopic = topic; subscriptions[topic] == nil && s.seesTopic(topic) {
					subscriptions[topic] = spellSubscription(topic, subscription.Expression, subscription.Version)
				}
			}
		}
		start, err := s.broker.StartOf(group, anyTopic)
		return transport.JSON(object{
			"connectionSet": connections, "subscriptionTable": subscriptions,
			"consumeType":      map[bool]string{false: "CONSUME_PASSIVELY", true: "CONSUME_ACTIVELY"}[members[0].Polls],
			"messageModel":     map[bool]string{false: "CLUSTERING", true: "BROADCASTING"}[members[0].Broadcast],
			"consumeFromWhere": cmp.Or(startNames[start], "CONSUME_FROM_LAST_OFFSET"),
		}), err
	})
}

// spellSubscription lists the tags, by which mqadmin tells a filtered message from a consumed one.
func spellSubscription(topic string, e filter.Expression, version int64) object {
	tags := []string{}
	if e.Language == filter.Tags && e.Text != "*" {
		tags = strings.Split(e.Text, "||")
	}
	return object{"topic": topic, "subString": withoutControls(e.Text), "expressionType": e.Language, "tagsSet": tags, "subVersion": version}
}

// senders returns the producers that the caller may know of, by group. A producer group
// belongs to nobody, so it is the connection's account that counts.
func (s *session) senders(group string) map[string][]object {
	accounts, seesAll := s.broker.Accounts(), s.sees(auth.MonitorCluster)
	own := accounts.TenantOf(s.caller())
	found := map[string][]object{}
	for _, sender := range s.broker.Senders(group) {
		other, isOurs := sender.Producer.(*session)
		if !seesAll && (own == "" || !isOurs || accounts.TenantOf(other.caller()) != own) {
			continue
		}
		address := sender.Producer.Address().String()
		described := describeClient(sender.Producer, cmp.Or(sender.ClientID, address), address)
		described["remoteIP"] = address
		found[sender.Group] = append(found[sender.Group], described)
	}
	return found
}

func (s *session) listProducers(request *wire.Frame) error {
	group := string(request.Field("producerGroup"))
	return s.report(request, func() (transport.Answer, error) {
		if connections := s.senders(group)[group]; len(connections) > 0 {
			return transport.JSON(object{"connectionSet": connections}), nil
		}
		return notOnline(wire.SystemError, "producer group %.127q", group), nil
	})
}

func (s *session) listAllProducers(request *wire.Frame) error {
	return s.report(request, func() (transport.Answer, error) { return transport.JSON(object{"data": s.senders("")}), nil })
}

func (s *session) describeMember(request *wire.Frame) error {
	args := request.Args()
	withStacks := strconv.FormatBool(args.Bool("jstackEnable"))
	member, err := s.namedMember(request)
	if err != nil {
		return err
	}
	return s.askMember(member, request, nil, func(e *wire.Encoder) { e.Text("jstackEnable", withStacks) })
}

func (s *session) consumeDirectly(request *wire.Frame) error {
	id := string(request.Field("msgId"))
	const positionDigits = 16
	position, err := strconv.ParseUint(id[max(len(id)-positionDigits, 0):], 16, 63)
	if err != nil {
		return fmt.Errorf("%w: %.60q is not the offset id of a message", broker.ErrInvalid, id)
	}
	m, err := s.broker.AllowAt(s.caller(), auth.Subscribe, int64(position))
	if err != nil {
		return err
	}
	member, err := s.namedMember(request)
	if err != nil {
		return err
	}
	// A client would hand its listener a message of any topic.
	topic, group := string(m.Topic()), auth.OnGroup(auth.See, string(request.Field("consumerGroup")))
	if _, wants := member.Subscriptions[topic]; !wants && auth.OnTopic(auth.See, topic).Judged() != group {
		return fmt.Errorf("%w: the message is of topic %s, to which client %q has not subscribed", broker.ErrInvalid, topic, member.ClientID)
	}
	err = s.askMember(member, request, message.SetStoreHost(m, 0, s.host), func(e *wire.Encoder) {
		e.Text("msgId", id)
		e.Text("brokerName", s.broker.Name())
	})
	if err == nil {
		s.audit(auth.Export, "gave the message at position %d to client %q of group %s", position, request.Field("clientId"), request.Field("consumerGroup"))
	}
	return err
}

func (s *session) namedMember(request *wire.Frame) (broker.Connection, error) {
	group, clientID := string(request.Field("consumerGroup")), string(request.Field("clientId"))
	members := s.broker.Connections(group)
	i := slices.IndexFunc(members, func(m broker.Connection) bool { return m.ClientID == clientID })
	if i < 0 {
		return broker.Connection{}, fmt.Errorf("%w: client %.255q of group %.127q is not online", broker.ErrOffline, clientID, group)
	}
	return members[i], nil
}

// askMember passes a request on to a consumer, and its answer back.
func (s *session) askMember(member broker.Connection, request *wire.Frame, body []byte, fields func(*wire.Encoder)) error {
	other, isOurs := member.Client.(*session)
	if !isOurs {
		return fmt.Errorf("%w: client %q takes no questions from mqadmin; see apogee group members", broker.ErrOffline, member.ClientID)
	}
	s.conn.AwaitRoom()
	s.ownSearches <- struct{}{} // The answers are large, and must not pile up.
	answer := s.answerLater(request.Header)
	other.call(request.Code, body, func(e *wire.Encoder) {
		e.Bytes("consumerGroup", request.Field("consumerGroup"))
		e.Text("clientId", member.ClientID)
		fields(e)
	}, func(reply *wire.Frame, err error) {
		defer func() { <-s.ownSearches }()
		if err == nil {
			err = replyError(reply)
		}
		if err != nil {
			answer(result{err: err})
			return
		}
		answer(result{Answer: bounded(bytes.Clone(reply.Body))})
	})
	return nil
}
