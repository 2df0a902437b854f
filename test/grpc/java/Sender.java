package driver;

import driver.Calls.Config;
import driver.Calls.Outcome;
import driver.Calls.Recall;
import java.io.IOException;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;

/** A producer. */
final class Sender {
    record Transact(Letter message, Outcome outcome) {}

    record Sent(String id, String recallHandle) {
        Sent(SendReceipt receipt) {
            this(receipt.getMessageId().toString(), receipt.getRecallHandle());
        }
    }

    private final Producer producer;

    Sender(Config config) throws ClientException {
        producer = Driver.PROVIDER.newProducerBuilder()
                .setClientConfiguration(Driver.connection(config))
                .setTopics(config.subscriptions().keySet().toArray(String[]::new))
                .setTransactionChecker(view -> TransactionResolution.valueOf(config.checkOutcome().name()))
                .build();
    }

    public Sent send(Letter letter) throws ClientException {
        return new Sent(producer.send(letter.toMessage()));
    }

    public Sent transact(Transact call) throws ClientException {
        var transaction = producer.beginTransaction();
        var receipt = producer.send(call.message().toMessage(), transaction);
        if (call.outcome() == Outcome.COMMIT) {
            transaction.commit();
        } else if (call.outcome() == Outcome.ROLLBACK) {
            transaction.rollback();
        }
        return new Sent(receipt);
    }

    public void recall(Recall call) throws ClientException {
        producer.recallMessage(call.topic(), call.handle());
    }

    public void close() throws IOException {
        producer.close();
    }
}
