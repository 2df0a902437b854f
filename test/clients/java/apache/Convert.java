package driver;

import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Queue;
import driver.Calls.Receipt;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.AccessChannel;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;

/** Translates between the calls' types and the client's. */
final class Convert {
    private Convert() {}

    static <C extends ClientConfig> C configured(C client, Config config) {
        client.setNamesrvAddr(config.nameServer());
        client.setInstanceName(config.name());
        client.setVipChannelEnabled(config.vip());
        client.setUseTLS(config.tls());
        if (config.intervalMillis() > 0) {
            client.setPollNameServerInterval(config.intervalMillis());
            client.setHeartbeatBrokerInterval(config.intervalMillis());
            client.setPersistConsumerOffsetInterval(config.intervalMillis());
        }
        if (!config.stockTimeouts()) {
            client.setMqClientApiTimeout(Calls.PATIENT_MILLIS);
            if (client instanceof DefaultMQProducer producer) {
                producer.setSendMsgTimeout(Calls.PATIENT_MILLIS);
            }
        }
        if (config.traceCloud()) {
            client.setAccessChannel(AccessChannel.CLOUD);
        }
        return client;
    }

    static RPCHook signer(Config config) {
        return config.accessKey() == null
                ? null
                : new AclClientRPCHook(new SessionCredentials(config.accessKey(), config.secretKey(), config.securityToken()));
    }

    static ConsumeFromWhere start(Config config) {
        if (config.fromTime() != null) {
            return ConsumeFromWhere.CONSUME_FROM_TIMESTAMP;
        }
        return config.fromFirst() ? ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET : ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET;
    }

    static MessageSelector selector(Config config, String expression) {
        return config.sql() ? MessageSelector.bySql(expression) : MessageSelector.byTag(expression);
    }

    static MessageQueue queue(Queue queue) {
        return new MessageQueue(queue.topic(), queue.broker(), queue.id());
    }

    static Message message(Calls.Message source) {
        var message = new Message(source.topic(), source.tag(), source.key(), source.bodyBytes());
        source.properties().forEach((name, value) -> Release.put(message, name, value));
        if (source.delayLevel() > 0) {
            message.setDelayTimeLevel(source.delayLevel());
        }
        if (source.deliverAt() > 0) {
            Release.put(message, "TIMER_DELIVER_MS", Long.toString(source.deliverAt()));
        }
        return message;
    }

    static Receipt receipt(SendResult result) {
        if (result.getSendStatus() != SendStatus.SEND_OK) {
            throw new IllegalStateException("send ended with " + result);
        }
        return new Receipt(
                result.getMsgId(), result.getOffsetMsgId(), result.getMessageQueue().getQueueId(), result.getQueueOffset(),
                Release.recallHandle(result));
    }

    static List<Delivery> deliveries(List<MessageExt> messages) {
        return messages == null ? List.of() : messages.stream().map(Convert::delivery).toList();
    }

    static Delivery delivery(MessageExt m) {
        return new Delivery(
                new Calls.Message(m.getTopic(), m.getTags(), m.getKeys(), m.getBody(), Map.copyOf(m.getProperties())),
                receipt(m), m.getReconsumeTimes());
    }

    /** A check-back is a plain MessageExt, whose getMsgId gives the offset id. */
    private static Receipt receipt(MessageExt m) {
        return m instanceof MessageClientExt consumed
                ? new Receipt(m.getMsgId(), consumed.getOffsetMsgId(), m.getQueueId(), m.getQueueOffset(), null)
                : new Receipt(m.getTransactionId(), m.getMsgId(), m.getQueueId(), m.getQueueOffset(), null);
    }
}
