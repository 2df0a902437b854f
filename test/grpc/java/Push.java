package driver;

import driver.Calls.Config;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.PushConsumer;

/** A push consumer, which keeps what its listener is given until it is polled. */
final class Push {
    private final PushConsumer consumer;
    private final BlockingQueue<Letter> heard = new LinkedBlockingQueue<>();

    Push(Config config) throws ClientException {
        consumer = Driver.PROVIDER.newPushConsumerBuilder()
                .setClientConfiguration(Driver.connection(config))
                .setConsumerGroup(config.group())
                .setSubscriptionExpressions(Driver.filters(config))
                .setMessageListener(view -> {
                    var letter = Letter.of(view);
                    heard.add(letter);
                    return config.failOn().contains(letter.body()) ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
                })
                .build();
    }

    public List<Letter> poll() {
        var letters = new ArrayList<Letter>();
        heard.drainTo(letters);
        return letters;
    }

    public void close() throws IOException {
        consumer.close();
    }
}
