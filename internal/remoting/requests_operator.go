package remoting

import (
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/wire"
)

var operatorOperations = map[wire.Code]operation{
	wire.UpdateTopic:         {"UPDATE_AND_CREATE_TOPIC", onTopic(auth.Administer, "topic"), (*session).putTopic},
	wire.DeleteTopicInBroker: {"DELETE_TOPIC_IN_BROKER", onTopic(auth.Administer, "topic"), (*session).deleteTopic},
	wire.UpdateGroup:         {"UPDATE_AND_CREATE_SUBSCRIPTIONGROUP", always(auth.OperateCluster), (*session).putGroup},
	wire.GetAllGroups:        {"GET_ALL_SUBSCRIPTIONGROUP_CONFIG", always(auth.MonitorCluster), (*session).listGroups},
	wire.DeleteGroup:         {"DELETE_SUBSCRIPTIONGROUP", onGroup(auth.Administer, "groupName"), (*session).deleteGroup},
}
