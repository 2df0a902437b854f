package remoting

import (
	"encoding/json"
	"fmt"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// GroupConfig is broker.GroupConfig as RocketMQ spells it.
type GroupConfig struct {
	Name         string      `json:"groupName"`
	MayConsume   bool        `json:"consumeEnable"`
	MayBroadcast bool        `json:"consumeBroadcastEnable"`
	MaxRetries   int32       `json:"retryMaxTimes"`
	Retries      retryPolicy `json:"groupRetryPolicy,omitzero"`
	Ordered      bool        `json:"consumeMessageOrderly"`
}

func spellGroup(g broker.GroupConfig) GroupConfig {
	return GroupConfig{g.Name, g.MayConsume, g.MayBroadcast, g.MaxRetries, spellRetries(g.RetryDelays), g.Ordered}
}

// UnmarshalJSON gives defaults to what is left out.
func (g *GroupConfig) UnmarshalJSON(text []byte) error {
	type fields GroupConfig
	*g = spellGroup(broker.DefaultGroup(""))
	return json.Unmarshal(text, (*fields)(g))
}

// Config returns the group in the broker's terms.
func (g *GroupConfig) Config() broker.GroupConfig {
	return broker.GroupConfig{
		Name: g.Name, MayConsume: g.MayConsume, MayBroadcast: g.MayBroadcast, MaxRetries: g.MaxRetries, RetryDelays: g.Retries.delays(), Ordered: g.Ordered,
	}
}

func decodeGroups(request *wire.Frame) ([]GroupConfig, error) {
	if request.Code == wire.UpdateGroup {
		one := make([]GroupConfig, 1)
		return one, decodeBody(request, &one[0])
	}
	var body struct {
		Groups []GroupConfig `json:"groupConfigList"`
	}
	err := decodeBody(request, &body)
	return body.Groups, err
}

func (s *session) admitGroups(request *wire.Frame) error {
	groups, err := decodeGroups(request)
	if err != nil {
		return err
	}
	needs := []auth.Need{auth.AnyAccount}
	for _, g := range groups {
		action := auth.Administer
		if _, missing := s.broker.Group(g.Name); missing != nil {
			action = auth.Create
		}
		needs = append(needs, auth.OnGroup(createOrChange, g.Name), auth.OnGroup(action, g.Name))
	}
	return s.allow(needs...)
}

func (s *session) putGroups(request *wire.Frame) error {
	groups, err := decodeGroups(request)
	if err != nil {
		return err
	}
	commit, err := storeEach(groups, s.storeGroup)
	return s.acknowledge(request, commit, err)
}

func (s *session) storeGroup(g *GroupConfig) (*broker.Commit, error) {
	if err := naming.CheckGroup(g.Name); err != nil {
		return nil, err
	}
	commit, err := s.broker.PutGroup(g.Config())
	if err == nil {
		s.audit(auth.Change, "set group %s to %d retries, consuming %v, broadcast %v, ordered %v", g.Name, g.MaxRetries, g.MayConsume, g.MayBroadcast, g.Ordered)
	}
	return commit, err
}

func (s *session) deleteGroup(request *wire.Frame) error {
	args := request.Args()
	name, withOffsets := string(request.Field("groupName")), args.Bool("removeOffset") || args.Bool("cleanOffset")
	commit, err := s.broker.DeleteGroup(name, withOffsets)
	if err == nil {
		s.audit(auth.Change, "deleted group %s%s", name, map[bool]string{true: " and its offsets"}[withOffsets])
	}
	return s.acknowledge(request, commit, err)
}

func (s *session) showGroup(request *wire.Frame) error {
	name := string(request.Field("group"))
	return s.report(request, func() (transport.Answer, error) {
		g, err := s.broker.Group(name)
		return transport.JSON(spellGroup(g)), err
	})
}

func (s *session) listGroups(request *wire.Frame) error {
	return s.report(request, func() (transport.Answer, error) {
		groups := map[string]GroupConfig{}
		for _, g := range s.broker.Groups() {
			if s.seesGroup(g.Name) {
				groups[g.Name] = spellGroup(g)
			}
		}
		return transport.JSON(object{"subscriptionGroupTable": groups, "dataVersion": object{}}), nil
	})
}

// consumeStats returns a group's progress in the topics that the caller sees and wants, and its lag there.
func (s *session) consumeStats(group, topic string, wants func(topic string) bool) (body []byte, lag int64, err error) {
	progress, err := s.broker.Progress(group, topic)
	var queues queueTable
	var rate float64
	var shown bool
	for i, p := range progress {
		if i == 0 || p.Topic != progress[i-1].Topic {
			if shown = s.seesTopic(p.Topic) && wants(p.Topic); shown {
				rate += s.broker.Metrics().DeliveryRate(group, p.Topic)
			}
		}
		if shown {
			lag += p.Max - p.Done
			queues.put(messageQueue{s.broker.Name(), p.Queue, p.Topic},
				object{"brokerOffset": p.Max, "consumerOffset": p.Done, "pullOffset": p.Pulled, "lastTimestamp": p.LastStored})
		}
	}
	return queues.in(object{"consumeTps": rate}), lag, err
}

func (s *session) showProgress(request *wire.Frame) error {
	group, topic := string(request.Field("consumerGroup")), string(request.Field("topic"))
	return s.report(request, func() (transport.Answer, error) {
		body, _, err := s.consumeStats(group, topic, func(string) bool { return true })
		return bounded(body), err
	})
}

func (s *session) listProgress(request *wire.Frame) error {
	args := request.Args()
	onlyOrdered := args.Bool("isOrder")
	wants := func(name string) bool {
		topic, _ := s.broker.Topic(name)
		return !onlyOrdered || topic != nil && topic.Ordered
	}
	return s.report(request, func() (transport.Answer, error) {
		var list []byte
		var total int64
		for _, g := range s.broker.Groups() {
			if !s.seesGroup(g.Name) || len(list) > maxAnswerBody {
				continue
			}
			stats, lag, err := s.consumeStats(g.Name, "", wants)
			if err != nil {
				return transport.Answer{}, err
			}
			list, total = fmt.Appendf(list, `,{%q:[%s]}`, g.Name, stats), total+lag
		}
		return bounded(fmt.Appendf(nil, `{"brokerAddr":"%s","consumeStatsList":[%s],"totalDiff":%d}`, s.host, list[min(len(list), 1):], total)), nil
	})
}
