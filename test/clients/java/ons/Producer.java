package driver;

import com.aliyun.openservices.ons.api.Admin;
import com.aliyun.openservices.ons.api.Message;
import com.aliyun.openservices.ons.api.ONSFactory;
import com.aliyun.openservices.ons.api.OnExceptionContext;
import com.aliyun.openservices.ons.api.SendCallback;
import com.aliyun.openservices.ons.api.SendResult;
import com.aliyun.openservices.ons.api.order.OrderProducer;
import com.aliyun.openservices.ons.api.transaction.TransactionProducer;
import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Outcome;
import driver.Calls.Receipt;
import driver.Calls.Send;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;

/** ONS has a producer class for each kind of message. None connects before it sends. */
final class Producer {
    private final com.aliyun.openservices.ons.api.Producer plain;
    private final OrderProducer ordered;
    private final TransactionProducer transactional;
    private final Inbox checks;

    Producer(Config config) {
        Properties properties = Convert.properties(config);
        checks = new Inbox(config);
        plain = ONSFactory.createProducer(properties);
        ordered = ONSFactory.createOrderProducer(properties);
        transactional = ONSFactory.createTransactionProducer(properties, half -> {
            checks.accept(Convert.delivery(half));
            return Convert.status(config.checkOutcome());
        });
        clients().forEach(Admin::start);
    }

    private List<Admin> clients() {
        return List.of(plain, ordered, transactional);
    }

    public List<Receipt> send(Send send) throws Exception {
        List<Message> messages = send.messages().stream().map(Convert::message).toList();
        return switch (send.mode()) {
            case SYNC -> Sending.inTurn(messages, m -> Convert.receipt(plain.send(m)));
            case ASYNC -> Sending.atOnce(messages, (m, outcome) -> plain.sendAsync(m, new Callback(outcome)));
            case BATCH -> throw new UnsupportedOperationException("the ONS client sends no batches");
            case ORDERED -> Sending.inTurn(messages, m -> Convert.receipt(ordered.send(m, m.getKey())));
            case TRANSACTION -> Sending.inTurn(messages, m -> transact(m, send.outcome()));
            case ONE_WAY -> {
                messages.forEach(plain::sendOneway);
                yield List.of();
            }
        };
    }

    private Receipt transact(Message message, Outcome outcome) {
        try {
            return Convert.receipt(transactional.send(message, (half, argument) -> Convert.status(outcome), null));
        } catch (RuntimeException e) {
            // The client throws after a rollback too, by when the message has its id.
            if (outcome == Outcome.ROLLBACK && message.getMsgID() != null) {
                return new Receipt(message.getMsgID());
            }
            throw e;
        }
    }

    public List<Delivery> poll() throws InterruptedException {
        return checks.poll();
    }

    public void close() {
        clients().forEach(Admin::shutdown);
    }

    private record Callback(CompletableFuture<Receipt> outcome) implements SendCallback {
        @Override
        public void onSuccess(SendResult result) {
            outcome.complete(Convert.receipt(result));
        }

        @Override
        public void onException(OnExceptionContext context) {
            outcome.completeExceptionally(context.getException());
        }
    }
}
