package driver;

import driver.Calls.Group;
import driver.Calls.Query;
import driver.Calls.Recall;
import org.apache.rocketmq.client.QueryResult;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.apache.rocketmq.remoting.protocol.subscription.CustomizedRetryPolicy;
import org.apache.rocketmq.remoting.protocol.subscription.SubscriptionGroupConfig;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** The calls whose names or packages are particular to RocketMQ 5. */
final class Release {
    private Release() {}

    static void broadcast(DefaultMQPushConsumer consumer) {
        consumer.setMessageModel(MessageModel.BROADCASTING);
    }

    static SubscriptionGroupConfig groupSettings(Group group) {
        var settings = new SubscriptionGroupConfig();
        if (group.retryDelays() != null) {
            settings.getGroupRetryPolicy().setCustomizedRetryPolicy(new CustomizedRetryPolicy(group.retryDelays()));
        }
        return settings;
    }

    static void put(Message message, String name, String value) {
        switch (name) {
            case "TIMER_DELAY_SEC" -> message.setDelayTimeSec(Long.parseLong(value));
            case "TIMER_DELAY_MS" -> message.setDelayTimeMs(Long.parseLong(value));
            case "TIMER_DELIVER_MS" -> message.setDeliverTimeMs(Long.parseLong(value));
            default -> message.putUserProperty(name, value);
        }
    }

    static String recallHandle(SendResult result) {
        return result.getRecallHandle();
    }

    static String recall(DefaultMQProducer producer, Recall recall) throws Exception {
        return producer.recallMessage(recall.topic(), recall.handle());
    }

    static QueryResult findById(DefaultMQAdminExt admin, Query query) throws Exception {
        return admin.queryMessageByUniqKey(Admin.CLUSTER, query.topic(), query.id(), Admin.MAX_RESULTS, 0, Long.MAX_VALUE);
    }
}
