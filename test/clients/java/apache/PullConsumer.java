package driver;

import driver.Calls.Config;
import driver.Calls.Pull;
import driver.Calls.Pulled;
import java.util.Map;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.common.message.MessageQueue;

/** The old pull consumer: deprecated, and still in many applications and in mqadmin. */
@SuppressWarnings("deprecation")
final class PullConsumer {
    private final DefaultMQPullConsumer client;
    private final Map<String, String> subscriptions;

    PullConsumer(Config config) throws Exception {
        subscriptions = config.subscriptions();
        client = Convert.configured(new DefaultMQPullConsumer(config.namespace(), config.group(), Convert.signer(config)), config);
        client.start();
    }

    public Pulled pull(Pull pull) throws Exception {
        MessageQueue queue = Convert.queue(pull.from().queue());
        PullResult result = client.pull(queue, subscriptions.get(queue.getTopic()), pull.from().offset(), pull.limit());
        return new Pulled(
                result.getPullStatus() == PullStatus.OFFSET_ILLEGAL,
                result.getNextBeginOffset(), result.getMinOffset(), result.getMaxOffset(),
                Convert.deliveries(result.getMsgFoundList()));
    }

    public void close() {
        client.shutdown();
    }
}
