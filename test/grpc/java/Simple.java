package driver;

import driver.Calls.Config;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;

/** A simple consumer. */
final class Simple {
    record Change(String id, int seconds) {}

    private final SimpleConsumer consumer;
    private final Map<String, MessageView> received = new ConcurrentHashMap<>();

    Simple(Config config) throws ClientException {
        consumer = Driver.PROVIDER.newSimpleConsumerBuilder()
                .setClientConfiguration(Driver.connection(config))
                .setConsumerGroup(config.group())
                .setSubscriptionExpressions(Driver.filters(config))
                .setAwaitDuration(Duration.ofSeconds(20)) // It has no default.
                .build();
    }

    public List<Letter> poll() throws ClientException {
        var views = consumer.receive(16, Duration.ofMinutes(10));
        views.forEach(view -> received.put(view.getMessageId().toString(), view));
        return views.stream().map(Letter::of).toList();
    }

    public void ack(String id) throws ClientException {
        consumer.ack(received.get(id));
    }

    public void change(Change call) throws ClientException {
        consumer.changeInvisibleDuration(received.get(call.id()), Duration.ofSeconds(call.seconds()));
    }

    public void close() throws IOException {
        consumer.close();
    }
}
