package remoting

import (
	"maps"

	"github.com/apogeemq/apogee/internal/auth"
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

// operations has all that is served. Whatever lacks a need is left out.
var operations = func() map[wire.Code]operation {
	all := maps.Clone(clientOperations)
	for _, more := range []map[wire.Code]operation{accountOperations, operatorOperations, popOperations} {
		maps.Copy(all, more)
	}
	maps.DeleteFunc(all, func(_ wire.Code, o operation) bool { return o.need == nil })
	return all
}()

// RequestName returns the name under which docs/permissions.md lists a request that a broker serves, or nothing.
func RequestName(code wire.Code) string { return operations[code].name }

var clientOperations = map[wire.Code]operation{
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
	wire.LockQueues:        {"LOCK_BATCH_MQ", (*session).admitLocking, (*session).lock},
	wire.UnlockQueues:      {"UNLOCK_BATCH_MQ", (*session).admitLocking, (*session).unlock},

	wire.QueryConsumerOffset:  {"QUERY_CONSUMER_OFFSET", asGroupOnTopic(auth.Subscribe | auth.Administer), (*session).groupOffset},
	wire.UpdateConsumerOffset: {"UPDATE_CONSUMER_OFFSET", allOf(asGroupOnTopic(auth.Subscribe|auth.Administer), (*session).admitFirstCommit), (*session).commitOffset},
	wire.GetMinOffset:         {"GET_MIN_OFFSET", onTopic(auth.See), (*session).minOffset},
	wire.GetMaxOffset:         {"GET_MAX_OFFSET", onTopic(auth.See), (*session).maxOffset},
	wire.SearchOffset:         {"SEARCH_OFFSET_BY_TIMESTAMP", onTopic(auth.See), (*session).offsetAtTime},
	wire.GetEarliestStoreTime: {"GET_EARLIEST_MSG_STORETIME", onTopic(auth.See), (*session).earliestTime},

	wire.QueryMessage: {"QUERY_MESSAGE", onTopic(auth.Subscribe), (*session).findByKey},
	wire.ViewMessage:  {"VIEW_MESSAGE_BY_ID", atPosition(auth.Subscribe, "offset"), (*session).findAtPosition},
}

// servedWhileStopping are the requests that spare a client repeats or a wait,
// and the offset query, which may never be refused.
var servedWhileStopping = map[wire.Code]bool{
	wire.UpdateConsumerOffset: true, wire.EndTransaction: true, wire.UnlockQueues: true, wire.QueryConsumerOffset: true,
	wire.Ack: true, wire.AckBatch: true, wire.ChangeInvisible: true,
}
