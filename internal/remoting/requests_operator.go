package remoting

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// operatorOperations are the requests of mqadmin. Those that any account may make name
// topics or groups in their bodies or answers, and their handlers judge each of these.
var operatorOperations = map[wire.Code]operation{
	wire.UpdateTopic:         {"UPDATE_AND_CREATE_TOPIC", onTopic(createOrChange), (*session).putTopic},
	wire.UpdateTopics:        {"UPDATE_AND_CREATE_TOPIC_LIST", (*session).admitTopics, (*session).putTopics},
	wire.DeleteTopicInBroker: {"DELETE_TOPIC_IN_BROKER", onTopic(auth.Administer), (*session).deleteTopic},
	wire.GetTopicConfig:      {"GET_TOPIC_CONFIG", onTopic(auth.See), (*session).showTopic},
	wire.GetAllTopicConfigs:  {"GET_ALL_TOPIC_CONFIG", anyAccount, (*session).listTopics},
	wire.GetSystemTopics:     {"GET_SYSTEM_TOPIC_LIST_FROM_BROKER", anyAccount, (*session).listSystemTopics},
	wire.GetTopicStats:       {"GET_TOPIC_STATS_INFO", onTopic(auth.See), (*session).showQueues},
	wire.GetTopicReaders:     {"QUERY_TOPIC_CONSUME_BY_WHO", onTopic(auth.See), (*session).listReaders},
	wire.GetTraffic:          {"VIEW_BROKER_STATS_DATA", (*session).admitTraffic, (*session).showTraffic},

	wire.UpdateGroup:        {"UPDATE_AND_CREATE_SUBSCRIPTIONGROUP", (*session).admitGroups, (*session).putGroups},
	wire.UpdateGroups:       {"UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST", (*session).admitGroups, (*session).putGroups},
	wire.DeleteGroup:        {"DELETE_SUBSCRIPTIONGROUP", onGroup(auth.Administer, "groupName"), (*session).deleteGroup},
	wire.GetGroupConfig:     {"GET_SUBSCRIPTIONGROUP_CONFIG", onGroup(auth.See, "group"), (*session).showGroup},
	wire.GetAllGroups:       {"GET_ALL_SUBSCRIPTIONGROUP_CONFIG", anyAccount, (*session).listGroups},
	wire.GetConsumeStats:    {"GET_CONSUME_STATS", onGroup(auth.See, "consumerGroup"), (*session).showProgress},
	wire.GetAllConsumeStats: {"GET_BROKER_CONSUME_STATS", anyAccount, (*session).listProgress},
	wire.ResetGroupOffsets:  {"INVOKE_BROKER_TO_RESET_OFFSET", allOf(onGroup(auth.Administer, "group"), onTopic(auth.Subscribe|auth.Administer)), (*session).resetGroup},

	wire.GetConsumerConnections: {"GET_CONSUMER_CONNECTION_LIST", onGroup(auth.See, "consumerGroup"), (*session).listMembers},
	wire.GetProducerConnections: {"GET_PRODUCER_CONNECTION_LIST", anyAccount, (*session).listProducers},
	wire.GetAllProducers:        {"GET_ALL_PRODUCER_INFO", anyAccount, (*session).listAllProducers},
	// A consumer describes all its settings, and its whole process if it is asked for a stack dump.
	wire.GetConsumerRunningInfo: {"GET_CONSUMER_RUNNING_INFO", onGroup(auth.Administer, "consumerGroup"), (*session).describeMember},
	wire.ConsumeDirectly:        {"CONSUME_MESSAGE_DIRECTLY", onGroup(auth.Administer, "consumerGroup"), (*session).consumeDirectly},

	wire.GetBrokerStatus:    {"GET_BROKER_RUNTIME_INFO", always(auth.MonitorCluster), (*session).showStatus},
	wire.GetBrokerConfig:    {"GET_BROKER_CONFIG", always(auth.MonitorCluster), (*session).showSettings},
	wire.UpdateBrokerConfig: {"UPDATE_BROKER_CONFIG", always(auth.OperateCluster), (*session).refuseSettings},
}

// createOrChange is checked before the one of them that applies, whose refusal tells what exists.
const createOrChange = auth.Create | auth.Administer

func (s *session) audit(kind auth.EventKind, format string, args ...any) {
	s.broker.Audit(s.caller(), kind, fmt.Sprintf(format, args...))
}

// report answers with what is current, on a goroutine of its own.
func (s *session) report(request *wire.Frame, read func() (transport.Answer, error)) error {
	s.search(request.Header, func() (r result) {
		if r.err = s.broker.AwaitCurrent(); r.err == nil {
			r.Answer, r.err = read()
		}
		return r
	})
	return nil
}

func (s *session) seesTopic(name string) bool { return s.sees(auth.OnTopic(auth.See, name)) }

func (s *session) seesGroup(name string) bool { return s.sees(auth.OnGroup(auth.See, name)) }
