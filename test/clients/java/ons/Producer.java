package driver;

import com.aliyun.openservices.ons.api.Admin;
import com.aliyun.openservices.ons.api.Message;
import com.aliyun.openservices.ons.api.ONSFactory;
import com.aliyun.openservices.ons.api.OnExceptionContext;
import com.aliyun.openservices.ons.api.SendCallback;
import com.aliyun.openservices.ons.api.SendResult;
import com.aliyun.openservices.ons.api.order.OrderProducer;
import com.aliyun.openservices.ons.api.transaction.TransactionProducer;
import com.aliyun.openservices.ons.api.transaction.TransactionStatus;
import driver.Calls.Config;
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

    Producer(Config config) {
        Properties properties = Convert.properties(config);
        plain = ONSFactory.createProducer(properties);
        ordered = ONSFactory.createOrderProducer(properties);
        transactional = ONSFactory.createTransactionProducer(properties, m -> TransactionStatus.CommitTransaction);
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
            case TRANSACTION -> Sending.inTurn(messages, m ->
                    Convert.receipt(transactional.send(m, (half, argument) -> TransactionStatus.CommitTransaction, null)));
            case ONE_WAY -> {
                messages.forEach(plain::sendOneway);
                yield List.of();
            }
        };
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
