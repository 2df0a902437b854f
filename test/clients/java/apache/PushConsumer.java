package driver;

import driver.Calls.Config;
import driver.Calls.Delivery;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.common.message.MessageExt;

final class PushConsumer {
    private final DefaultMQPushConsumer client;
    private final Inbox inbox;

    PushConsumer(Config config) throws Exception {
        inbox = new Inbox(config);
        client = Convert.configured(new DefaultMQPushConsumer(
                config.namespace(), config.group(), Convert.signer(config), new AllocateMessageQueueAveragely(), config.trace(), config.traceTopic()), config);
        client.setConsumeFromWhere(Convert.start(config));
        if (config.fromTime() != null) {
            client.setConsumeTimestamp(config.fromTime());
        }
        if (config.maxRetries() > 0) {
            client.setMaxReconsumeTimes(config.maxRetries());
        }
        if (config.broadcast()) {
            Release.broadcast(client);
        }
        for (var subscription : config.subscriptions().entrySet()) {
            client.subscribe(subscription.getKey(), Convert.selector(config, subscription.getValue()));
        }
        if (config.orderly()) {
            client.setSuspendCurrentQueueTimeMillis(Inbox.SUSPEND_MILLIS);
            client.registerMessageListener((MessageListenerOrderly) (messages, context) ->
                    accept(messages) ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        } else {
            client.registerMessageListener((MessageListenerConcurrently) (messages, context) ->
                    accept(messages) ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER);
        }
        try {
            client.start();
        } catch (Exception e) {
            client.shutdown(); // One whose filter is refused is running already.
            throw e;
        }
    }

    private boolean accept(List<MessageExt> messages) {
        return Convert.deliveries(messages).stream().allMatch(inbox::accept);
    }

    public List<Delivery> poll() throws InterruptedException {
        return inbox.poll();
    }

    public void close() {
        client.shutdown();
    }
}
