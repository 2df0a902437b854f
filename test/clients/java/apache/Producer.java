package driver;

import driver.Calls.Config;
import driver.Calls.Receipt;
import driver.Calls.Send;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

final class Producer {
    /** A DefaultMQProducer with one more way to send. */
    private final TransactionMQProducer client;

    Producer(Config config) throws Exception {
        client = Convert.configured(new TransactionMQProducer(config.group()), config);
        client.setTransactionListener(new Committer());
        client.start();
    }

    public List<Receipt> send(Send send) throws Exception {
        List<Message> messages = send.messages().stream().map(Convert::message).toList();
        return switch (send.mode()) {
            case SYNC -> Sending.inTurn(messages, m -> Convert.receipt(client.send(m)));
            case ASYNC -> Sending.atOnce(messages, (m, outcome) -> client.send(m, new Callback(outcome)));
            case BATCH -> List.of(Convert.receipt(client.send(messages)));
            case ORDERED -> Sending.inTurn(
                    messages, m -> Convert.receipt(client.send(m, new SelectMessageQueueByHash(), m.getKeys())));
            case TRANSACTION -> Sending.inTurn(messages, m -> Convert.receipt(client.sendMessageInTransaction(m, null)));
            case ONE_WAY -> {
                for (Message message : messages) {
                    client.sendOneway(message);
                }
                yield List.of();
            }
        };
    }

    public void close() {
        client.shutdown();
    }

    private record Callback(CompletableFuture<Receipt> outcome) implements SendCallback {
        @Override
        public void onSuccess(SendResult result) {
            outcome.completeAsync(() -> Convert.receipt(result), Runnable::run);
        }

        @Override
        public void onException(Throwable failure) {
            outcome.completeExceptionally(failure);
        }
    }

    private static final class Committer implements TransactionListener {
        @Override
        public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }

        @Override
        public LocalTransactionState checkLocalTransaction(MessageExt message) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }
    }
}
