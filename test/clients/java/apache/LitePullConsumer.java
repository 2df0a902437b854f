package driver;

import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Moment;
import driver.Calls.Position;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;

final class LitePullConsumer {
    private final DefaultLitePullConsumer client;

    LitePullConsumer(Config config) throws Exception {
        client = Convert.configured(new DefaultLitePullConsumer(config.namespace(), config.group(), Convert.signer(config)), config);
        client.setAutoCommit(false);
        client.setConsumeFromWhere(Convert.start(config));
        if (config.fromTime() != null) {
            client.setConsumeTimestamp(config.fromTime());
        }
        for (var subscription : config.subscriptions().entrySet()) {
            client.subscribe(subscription.getKey(), Convert.selector(config, subscription.getValue()));
        }
        client.start();
        if (config.assign() != null) {
            client.assign(List.of(Convert.queue(config.assign())));
        }
    }

    public List<Delivery> poll() {
        return Convert.deliveries(client.poll(Calls.POLL_WAIT_MILLIS));
    }

    public void commit() {
        client.commitSync();
    }

    public void seek(Position to) throws Exception {
        client.seek(Convert.queue(to.queue()), to.offset());
    }

    public long offsetAt(Moment at) throws Exception {
        return client.offsetForTimestamp(Convert.queue(at.queue()), at.time());
    }

    public void close() {
        client.shutdown();
    }
}
