package driver;

import com.aliyun.openservices.ons.api.ONSFactory;
import com.aliyun.openservices.ons.api.PullConsumer;
import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Moment;
import driver.Calls.Position;
import java.util.List;

/** ONS's pull consumer, a lite-pull consumer that cannot subscribe. */
final class LitePullConsumer {
    private final PullConsumer client;

    LitePullConsumer(Config config) {
        client = ONSFactory.createPullConsumer(Convert.properties(config));
        client.start();
        client.assign(List.of(Convert.partition(config.assign())));
    }

    public List<Delivery> poll() {
        return client.poll(Calls.POLL_WAIT_MILLIS).stream().map(Convert::delivery).toList();
    }

    public void commit() {
        client.commitSync();
    }

    public void seek(Position to) {
        client.seek(Convert.partition(to.queue()), to.offset());
    }

    public long offsetAt(Moment at) {
        return client.offsetForTimestamp(Convert.partition(at.queue()), at.time());
    }

    public void close() {
        client.shutdown();
    }
}
