package driver;

import driver.Calls.Query;
import org.apache.rocketmq.client.QueryResult;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.protocol.heartbeat.MessageModel;
import org.apache.rocketmq.common.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** The calls whose names or packages are particular to RocketMQ 4.9. */
final class Release {
    private Release() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    static SubscriptionGroupConfig groupSettings() {
        return new SubscriptionGroupConfig();
    }

    static void deliverAt(Message message, long time) {
        message.putUserProperty("TIMER_DELIVER_MS", Long.toString(time)); // It has no setter yet.
    }

    static QueryResult findById(DefaultMQAdminExt admin, Query query) throws Exception {
        return admin.queryMessageByUniqKey(query.topic(), query.id(), Admin.MAX_RESULTS, 0, Long.MAX_VALUE);
    }
}
