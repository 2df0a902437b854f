package driver;

import driver.Calls.Query;
import org.apache.rocketmq.client.QueryResult;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** The calls whose names or packages are particular to RocketMQ 5. */
final class Release {
    private Release() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    static SubscriptionGroupConfig groupSettings() {
        return new SubscriptionGroupConfig();
    }

    static void deliverAt(Message message, long time) {
        message.setDeliverTimeMs(time);
    }

    static QueryResult findById(DefaultMQAdminExt admin, Query query) throws Exception {
        return admin.queryMessageByUniqKey(Admin.CLUSTER, query.topic(), query.id(), Admin.MAX_RESULTS, 0, Long.MAX_VALUE);
    }
}
