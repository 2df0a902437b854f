package driver;

import com.aliyun.openservices.ons.api.Constants;
import com.aliyun.openservices.ons.api.Message;
import com.aliyun.openservices.ons.api.MessageSelector;
import com.aliyun.openservices.ons.api.PropertyKeyConst;
import com.aliyun.openservices.ons.api.PropertyValueConst;
import com.aliyun.openservices.ons.api.SendResult;
import com.aliyun.openservices.ons.api.TopicPartition;
import com.aliyun.openservices.ons.api.transaction.TransactionStatus;
import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Outcome;
import driver.Calls.Queue;
import driver.Calls.Receipt;
import java.util.HashMap;
import java.util.Objects;
import java.util.Properties;

/** Translates between the calls' types and the client's. */
final class Convert {
    private Convert() {}

    /** Sets no instance name: the client makes up a new one for each object. */
    static Properties properties(Config config) {
        var properties = new Properties();
        properties.setProperty(PropertyKeyConst.NAMESRV_ADDR, config.nameServer());
        if (!config.stockTimeouts()) {
            properties.setProperty(PropertyKeyConst.SendMsgTimeoutMillis, String.valueOf(Calls.PATIENT_MILLIS));
        }
        properties.setProperty(PropertyKeyConst.GROUP_ID, config.group());
        // The client insists on both keys.
        properties.setProperty(PropertyKeyConst.AccessKey, Objects.requireNonNullElse(config.accessKey(), "unused"));
        properties.setProperty(PropertyKeyConst.SecretKey, Objects.requireNonNullElse(config.secretKey(), "unused"));
        if (config.securityToken() != null) {
            properties.setProperty(PropertyKeyConst.SecurityToken, config.securityToken());
        }
        if (config.namespace() != null) {
            properties.setProperty(PropertyKeyConst.INSTANCE_ID, config.namespace());
        }
        properties.setProperty(PropertyKeyConst.isVipChannelEnabled, Boolean.toString(config.vip()));
        properties.setProperty(PropertyKeyConst.SuspendTimeMillis, Long.toString(Inbox.SUSPEND_MILLIS));
        properties.setProperty(PropertyKeyConst.AUTO_COMMIT, "false");
        if (config.maxRetries() > 0) {
            properties.setProperty(PropertyKeyConst.MaxReconsumeTimes, Integer.toString(config.maxRetries()));
        }
        if (config.broadcast()) {
            properties.setProperty(PropertyKeyConst.MessageModel, PropertyValueConst.BROADCASTING);
        }
        return properties;
    }

    static MessageSelector selector(Config config, String expression) {
        return config.sql() ? MessageSelector.bySql(expression) : MessageSelector.byTag(expression);
    }

    static TransactionStatus status(Outcome outcome) {
        return switch (outcome) {
            case COMMIT -> TransactionStatus.CommitTransaction;
            case ROLLBACK -> TransactionStatus.RollbackTransaction;
            case UNKNOWN -> TransactionStatus.Unknow;
        };
    }

    static TopicPartition partition(Queue queue) {
        return new TopicPartition(queue.topic(), queue.broker() + Constants.TOPIC_PARTITION_SEPARATOR + queue.id());
    }

    static Message message(Calls.Message source) {
        var message = new Message(source.topic(), source.tag(), source.key(), source.bodyBytes());
        source.properties().forEach(message::putUserProperties);
        if (source.deliverAt() > 0) {
            message.setStartDeliverTime(source.deliverAt());
        }
        return message;
    }

    static Receipt receipt(SendResult result) {
        return new Receipt(result.getMessageId());
    }

    static Delivery delivery(Message m) {
        var properties = new HashMap<String, String>();
        m.getUserProperties().forEach((name, value) -> properties.put(name.toString(), value.toString()));
        return new Delivery(
                new Calls.Message(m.getTopic(), m.getTag(), m.getKey(), m.getBody(), properties),
                new Receipt(m.getMsgID()),
                m.getReconsumeTimes());
    }
}
