package driver;

import driver.Calls.Config;
import driver.Calls.Delivery;
import driver.Calls.Outcome;
import driver.Calls.Recall;
import driver.Calls.Receipt;
import driver.Calls.Reply;
import driver.Calls.Send;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;

final class Producer {
    /** A DefaultMQProducer with one more way to send. */
    private final TransactionMQProducer client;
    private final Inbox checks;

    Producer(Config config) throws Exception {
        checks = new Inbox(config);
        client = Convert.configured(
                new TransactionMQProducer(config.namespace(), config.group(), Convert.signer(config), config.trace(), config.traceTopic()), config);
        client.setTransactionListener(new Listener(checks, config.checkOutcome()));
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
            case TRANSACTION -> Sending.inTurn(
                    messages, m -> Convert.receipt(client.sendMessageInTransaction(m, send.outcome())));
            case ONE_WAY -> {
                for (Message message : messages) {
                    client.sendOneway(message);
                }
                yield List.of();
            }
        };
    }

    public List<Receipt> sendTwice(Calls.Message source) throws Exception {
        Message message = Convert.message(source);
        var receipts = new java.util.ArrayList<Receipt>();
        try {
            receipts.add(Convert.receipt(client.send(message)));
        } catch (org.apache.rocketmq.remoting.exception.RemotingTooMuchRequestException
                | org.apache.rocketmq.client.exception.MQClientException gaveUp) {
            // The second send is then the application's own retry.
        }
        receipts.add(Convert.receipt(client.send(message)));
        return receipts;
    }

    public List<Delivery> poll() throws InterruptedException {
        return checks.poll();
    }

    public String recall(Recall recall) throws Exception {
        return Release.recall(client, recall);
    }

    public String request(Calls.Message request) throws Exception {
        Message reply = client.request(Convert.message(request), Calls.REQUEST_TIMEOUT_MILLIS);
        return new String(reply.getBody(), StandardCharsets.UTF_8);
    }

    public void reply(Reply reply) throws Exception {
        var request = new Message();
        MessageAccessor.setProperties(request, reply.to().properties());
        Convert.receipt(client.send(MessageUtil.createReplyMessage(request, reply.body().getBytes(StandardCharsets.UTF_8))));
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

    private record Listener(Inbox checks, Outcome checkOutcome) implements TransactionListener {
        @Override
        public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
            return state((Outcome) outcome);
        }

        @Override
        public LocalTransactionState checkLocalTransaction(MessageExt message) {
            checks.accept(Convert.delivery(message));
            return state(checkOutcome);
        }

        private static LocalTransactionState state(Outcome outcome) {
            return switch (outcome) {
                case COMMIT -> LocalTransactionState.COMMIT_MESSAGE;
                case ROLLBACK -> LocalTransactionState.ROLLBACK_MESSAGE;
                case UNKNOWN -> LocalTransactionState.UNKNOW;
            };
        }
    }
}
