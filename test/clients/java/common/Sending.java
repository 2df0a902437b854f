package driver;

import driver.Calls.Receipt;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The loops around a client's ways to send one message. */
final class Sending {
    interface Blocking<M> {
        Receipt send(M message) throws Exception;
    }

    interface WithCallback<M> {
        void send(M message, CompletableFuture<Receipt> outcome) throws Exception;
    }

    private Sending() {}

    static <M> List<Receipt> inTurn(List<M> messages, Blocking<M> sender) throws Exception {
        var receipts = new ArrayList<Receipt>();
        for (M message : messages) {
            receipts.add(sender.send(message));
        }
        return receipts;
    }

    static <M> List<Receipt> atOnce(List<M> messages, WithCallback<M> sender) throws Exception {
        var outcomes = new ArrayList<CompletableFuture<Receipt>>();
        for (M message : messages) {
            var outcome = new CompletableFuture<Receipt>();
            outcomes.add(outcome);
            sender.send(message, outcome);
        }
        return outcomes.stream().map(CompletableFuture::join).toList();
    }
}
