package shop;

import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.annotation.SelectorType;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalRequestCallback;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQReplyListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/** A Spring Boot application that uses each kind of send and listener, and prints what it gets. */
@SpringBootApplication
public class Shop {
    private static final long PATIENCE = 60_000;

    public static class Order {
        public String item;
        public int count;
    }

    public static void main(String[] args) throws Exception {
        RocketMQTemplate template = SpringApplication.run(Shop.class, args).getBean(RocketMQTemplate.class);
        Order order = new Order();
        order.item = "茶";
        order.count = 2;
        template.convertAndSend("orders:draft", new Order());
        template.convertAndSend("orders:paid", order);

        template.syncSend("events", weighing("light", 1));
        template.syncSend("events", weighing("heavy", 100));
        template.syncSendDelayTimeMills("events", weighing("timed", 100), 500);
        template.syncSend("events", weighing("flaky", 100));
        template.sendMessageInTransaction("events", weighing("rolled-back", 100), false);
        template.sendMessageInTransaction("events", weighing("committed", 100), true);
        for (int step = 1; step <= 5; step++) {
            template.syncSendOrderly("steps", "step-" + step, "one-order");
        }
        // The blocking request of the starter's client, 5.3.2, gives up as soon as its send is answered.
        template.sendAndReceive("questions", "ping", new RocketMQLocalRequestCallback<String>() {
            public void onSuccess(String answer) {
                System.out.println("> answer " + answer);
            }

            public void onException(Throwable failure) {
                failure.printStackTrace();
            }
        }, PATIENCE);
        System.in.read();
        System.exit(0);
    }

    private static Message<String> weighing(String body, int weight) {
        return MessageBuilder.withPayload(body).setHeader("weight", weight).build();
    }

    @Component
    @RocketMQMessageListener(topic = "orders", consumerGroup = "billing", selectorExpression = "paid")
    static class Billing implements RocketMQListener<Order> {
        public void onMessage(Order order) {
            System.out.println("> order " + order.count + " " + order.item);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "events", consumerGroup = "freight", selectorType = SelectorType.SQL92,
            selectorExpression = "weight > 10", delayLevelWhenNextConsume = 1)
    static class Freight implements RocketMQListener<String> {
        private final AtomicBoolean failed = new AtomicBoolean();

        public void onMessage(String event) {
            if (event.equals("flaky") && !failed.getAndSet(true)) {
                throw new IllegalStateException("the first attempt fails");
            }
            System.out.println("> event " + event);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "steps", consumerGroup = "tracking", consumeMode = ConsumeMode.ORDERLY)
    static class Tracking implements RocketMQListener<String> {
        public void onMessage(String step) {
            System.out.println("> " + step);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "questions", consumerGroup = "desk")
    static class Desk implements RocketMQReplyListener<String, String> {
        public String onMessage(String question) {
            return question + "-pong";
        }
    }

    @RocketMQTransactionListener
    static class Ledger implements RocketMQLocalTransactionListener {
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object succeeds) {
            return (Boolean) succeeds ? RocketMQLocalTransactionState.COMMIT : RocketMQLocalTransactionState.ROLLBACK;
        }

        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            return RocketMQLocalTransactionState.UNKNOWN;
        }
    }
}
