package remoting

import (
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

func (s *session) putTopic(request *wire.Frame) error {
	args := request.Args()
	perm := args.Int32("perm")
	config := broker.TopicConfig{
		Name: args.Text("topic"), ReadQueues: args.Int32("readQueueNums"), WriteQueues: args.Int32("writeQueueNums"),
		Readable: perm&wire.PermitRead != 0, Writable: perm&wire.PermitWrite != 0, Ordered: args.Bool("order"),
	}
	if err := args.Err(); err != nil {
		return err
	}
	commit, err := s.broker.PutTopic(config)
	return s.acknowledge(request, commit, err)
}

func (s *session) deleteTopic(request *wire.Frame) error {
	commit, err := s.broker.DeleteTopic(string(request.Field("topic")))
	return s.acknowledge(request, commit, err)
}

// groupConfig is broker.GroupConfig as RocketMQ spells it.
type groupConfig struct {
	Name         string      `json:"groupName"`
	MayConsume   bool        `json:"consumeEnable"`
	MayBroadcast bool        `json:"consumeBroadcastEnable"`
	MaxRetries   int32       `json:"retryMaxTimes"`
	Retries      retryPolicy `json:"groupRetryPolicy,omitzero"`
	Ordered      bool        `json:"consumeMessageOrderly"`
}

func spellGroup(g broker.GroupConfig) groupConfig {
	return groupConfig{g.Name, g.MayConsume, g.MayBroadcast, g.MaxRetries, spellRetries(g.RetryDelays), g.Ordered}
}

func (s *session) putGroup(request *wire.Frame) error {
	g := spellGroup(broker.DefaultGroup(""))
	if err := decodeBody(request, &g); err != nil {
		return err
	}
	commit, err := s.broker.PutGroup(broker.GroupConfig{
		Name: g.Name, MayConsume: g.MayConsume, MayBroadcast: g.MayBroadcast, MaxRetries: g.MaxRetries, RetryDelays: g.Retries.delays(), Ordered: g.Ordered,
	})
	return s.acknowledge(request, commit, err)
}

func (s *session) listGroups(request *wire.Frame) error {
	s.conn.AwaitRoom()
	body := struct {
		Groups  map[string]groupConfig `json:"subscriptionGroupTable"`
		Version struct{}               `json:"dataVersion"`
	}{Groups: map[string]groupConfig{}}
	for _, g := range s.broker.Groups() {
		body.Groups[g.Name] = spellGroup(g)
	}
	s.conn.Answer(request.Header, transport.JSON(body))
	return nil
}

func (s *session) deleteGroup(request *wire.Frame) error {
	args := request.Args()
	commit, err := s.broker.DeleteGroup(string(request.Field("groupName")), args.Bool("removeOffset") || args.Bool("cleanOffset"))
	return s.acknowledge(request, commit, err)
}
