package driver;

import driver.Calls.Group;
import driver.Calls.Query;
import driver.Calls.Recall;
import org.apache.rocketmq.client.QueryResult;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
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

    static SubscriptionGroupConfig groupSettings(Group group) {
        return new SubscriptionGroupConfig();
    }

    static void put(Message message, String name, String value) {
        message.putUserProperty(name, value); // Timers have no setters yet.
    }

    static String recallHandle(SendResult result) {
        return null;
    }

    static String recall(DefaultMQProducer producer, Recall recall) {
        throw new UnsupportedOperationException("the 4.9 client cannot recall");
    }

    static QueryResult findById(DefaultMQAdminExt admin, Query query) throws Exception {
        return admin.queryMessageByUniqKey(query.topic(), query.id(), Admin.MAX_RESULTS, 0, Long.MAX_VALUE);
    }
}
