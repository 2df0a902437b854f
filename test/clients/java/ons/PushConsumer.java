package driver;

import com.aliyun.openservices.ons.api.Action;
import com.aliyun.openservices.ons.api.Admin;
import com.aliyun.openservices.ons.api.Consumer;
import com.aliyun.openservices.ons.api.ONSFactory;
import com.aliyun.openservices.ons.api.order.OrderAction;
import com.aliyun.openservices.ons.api.order.OrderConsumer;
import driver.Calls.Config;
import driver.Calls.Delivery;
import java.util.List;

final class PushConsumer {
    private final Admin client;
    private final Inbox inbox;

    PushConsumer(Config config) {
        inbox = new Inbox(config);
        client = config.orderly() ? orderly(config) : concurrent(config);
        try {
            client.start();
        } catch (RuntimeException e) {
            client.shutdown(); // One whose filter is refused is running already.
            throw e;
        }
    }

    private Consumer concurrent(Config config) {
        Consumer consumer = ONSFactory.createConsumer(Convert.properties(config));
        config.subscriptions().forEach((topic, expression) -> consumer.subscribe(topic, Convert.selector(config, expression),
                (message, context) -> inbox.accept(Convert.delivery(message)) ? Action.CommitMessage : Action.ReconsumeLater));
        return consumer;
    }

    private OrderConsumer orderly(Config config) {
        OrderConsumer consumer = ONSFactory.createOrderedConsumer(Convert.properties(config));
        config.subscriptions().forEach((topic, expression) -> consumer.subscribe(topic, Convert.selector(config, expression),
                (message, context) -> inbox.accept(Convert.delivery(message)) ? OrderAction.Success : OrderAction.Suspend));
        return consumer;
    }

    public List<Delivery> poll() throws InterruptedException {
        return inbox.poll();
    }

    public void close() {
        client.shutdown();
    }
}
