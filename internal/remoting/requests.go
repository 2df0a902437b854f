package remoting

import (
	"encoding/json"
	"fmt"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/wire"
)

// operation is how the broker serves a request code.
type operation struct {
	name string
	// need refuses a caller who may not make the request. It must read the very fields that handle does.
	need need
	// handle answers the request itself, unless it returns an error.
	handle func(*session, *wire.Frame) error
}

// operations has all that is served.
var operations = map[wire.Code]operation{
	wire.SendMessage:      {"SEND_MESSAGE", (*session).admitSend, (*session).send},
	wire.SendMessageV2:    {"SEND_MESSAGE_V2", (*session).admitSend, (*session).send},
	wire.SendBatchMessage: {"SEND_BATCH_MESSAGE", (*session).admitSend, (*session).send},
	wire.SendReply:        {"SEND_REPLY_MESSAGE", (*session).admitSend, (*session).reply},
	wire.SendReplyV2:      {"SEND_REPLY_MESSAGE_V2", (*session).admitSend, (*session).reply},

	wire.SendBack:       {"CONSUMER_SEND_MSG_BACK", allOf(onGroup(auth.Subscribe, "group"), atPosition(auth.Subscribe, "offset")), (*session).sendBack},
	wire.EndTransaction: {"END_TRANSACTION", atPosition(auth.Publish, "commitLogOffset"), (*session).endTransaction},
	wire.RecallMessage:  {"RECALL_MESSAGE", onTopic(auth.Publish), (*session).recall},

	wire.PullMessage:     {"PULL_MESSAGE", (*session).admitPull, (*session).pull},
	wire.LitePullMessage: {"LITE_PULL_MESSAGE", (*session).admitPull, (*session).pull},

	// A heartbeat's groups are judged one by one, and leaving touches only the connection's own.
	wire.Heartbeat:         {"HEART_BEAT", anyAccount, (*session).heartbeat},
	wire.UnregisterClient:  {"UNREGISTER_CLIENT", anyAccount, (*session).unregister},
	wire.GetConsumerList:   {"GET_CONSUMER_LIST_BY_GROUP", onGroup(auth.See, "consumerGroup"), (*session).listConsumers},
	wire.CheckClientConfig: {"CHECK_CLIENT_CONFIG", anyAccount, (*session).checkSubscription},
	wire.LockQueues:        {"LOCK_BATCH_MQ", withBody((*session).admitLocking), withBody((*session).lock)},
	wire.UnlockQueues:      {"UNLOCK_BATCH_MQ", withBody((*session).admitLocking), withBody((*session).unlock)},

	wire.QueryConsumerOffset:  {"QUERY_CONSUMER_OFFSET", asGroupOnTopic(auth.Subscribe | auth.Administer), (*session).groupOffset},
	wire.UpdateConsumerOffset: {"UPDATE_CONSUMER_OFFSET", allOf(asGroupOnTopic(auth.Subscribe|auth.Administer), (*session).admitFirstCommit), (*session).commitOffset},
	wire.GetMinOffset:         {"GET_MIN_OFFSET", onTopic(auth.See), (*session).minOffset},
	wire.GetMaxOffset:         {"GET_MAX_OFFSET", onTopic(auth.See), (*session).maxOffset},
	wire.SearchOffset:         {"SEARCH_OFFSET_BY_TIMESTAMP", onTopic(auth.See), (*session).offsetAtTime},
	wire.GetEarliestStoreTime: {"GET_EARLIEST_MSG_STORETIME", onTopic(auth.See), (*session).earliestTime},

	wire.QueryMessage: {"QUERY_MESSAGE", onTopic(auth.Subscribe), (*session).findByKey},
	wire.ViewMessage:  {"VIEW_MESSAGE_BY_ID", atPosition(auth.Subscribe, "offset"), (*session).findAtPosition},

	// Receiving message by message.
	wire.QueryAssignment: {"QUERY_ASSIGNMENT", withBody((*session).admitAssignment), withBody((*session).assign)},
	wire.SetRequestMode:  {"SET_MESSAGE_REQUEST_MODE", withBody((*session).admitMode), withBody((*session).setMode)},
	wire.Pop:             {"POP_MESSAGE", allOf(canDecodeTopic, asGroupOnTopic(auth.Subscribe)), (*session).pop},
	wire.Ack:             {"ACK_MESSAGE", asGroupOnTopic(auth.Subscribe), (*session).ack},
	wire.AckBatch:        {"BATCH_ACK_MESSAGE", withBody((*session).admitAckBatch), withBody((*session).ackBatch)},
	wire.ChangeInvisible: {"CHANGE_MESSAGE_INVISIBLETIME", asGroupOnTopic(auth.Subscribe), (*session).changeInvisible},

	// The requests of mqadmin. Those that any account may make name topics or groups
	// in their bodies or answers, and their handlers judge each of these.
	wire.UpdateTopic:         {"UPDATE_AND_CREATE_TOPIC", onTopic(createOrChange), (*session).putTopic},
	wire.UpdateTopics:        {"UPDATE_AND_CREATE_TOPIC_LIST", withBody((*session).admitTopics), withBody((*session).putTopics)},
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
	wire.UpdateBrokerConfig: {"UPDATE_BROKER_CONFIG", operators, (*session).refuseSettings},

	// RocketMQ's ACL 2.0, in which an account is a user. mqadmin sends a change to every
	// member of a group, and so to its leader several times: each may be repeated.
	wire.CreateUser: {"AUTH_CREATE_USER", operators, withBody((*session).createUser)},
	wire.UpdateUser: {"AUTH_UPDATE_USER", operators, withBody((*session).updateUser)},
	wire.DeleteUser: {"AUTH_DELETE_USER", operators, (*session).deleteUser},
	wire.GetUser:    {"AUTH_GET_USER", operators, (*session).getUser},
	wire.ListUsers:  {"AUTH_LIST_USER", operators, (*session).listUsers},
	wire.CreateACL:  {"AUTH_CREATE_ACL", operators, withBody((*session).putACL)},
	wire.UpdateACL:  {"AUTH_UPDATE_ACL", operators, withBody((*session).putACL)},
	wire.DeleteACL:  {"AUTH_DELETE_ACL", operators, (*session).deleteACL},
	wire.GetACL:     {"AUTH_GET_ACL", operators, (*session).getACL},
	wire.ListACLs:   {"AUTH_LIST_ACL", operators, (*session).listACLs},
}

// RequestName returns the name under which docs/permissions.md lists a request that a broker serves, or nothing.
func RequestName(code wire.Code) string { return operations[code].name }

// servedWhileStopping are the requests that spare a client repeats or a wait,
// and the offset query, which may never be refused.
var servedWhileStopping = map[wire.Code]bool{
	wire.UpdateConsumerOffset: true, wire.EndTransaction: true, wire.UnlockQueues: true, wire.QueryConsumerOffset: true,
	wire.Ack: true, wire.AckBatch: true, wire.ChangeInvisible: true,
}

// withBody makes a need or a handler of one that takes the request's body.
func withBody[T any](do func(*session, *wire.Frame, T) error) func(*session, *wire.Frame) error {
	return func(s *session, request *wire.Frame) error {
		var body T
		if err := decodeBody(request, &body); err != nil {
			return err
		}
		return do(s, request, body)
	}
}

// maxJSONBody is room for a heartbeat with thousands of subscriptions.
const maxJSONBody = 4 << 20

func decodeBody(request *wire.Frame, into any) error {
	if len(request.Body) > maxJSONBody {
		return fmt.Errorf("%w: its body has %d bytes and the limit is %d", broker.ErrInvalid, len(request.Body), maxJSONBody)
	}
	if err := json.Unmarshal(request.Body, into); err != nil {
		return fmt.Errorf("%w: its body is not the JSON that request %d needs: %.200s", broker.ErrInvalid, request.Code, err.Error())
	}
	return nil
}
