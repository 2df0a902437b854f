package driver;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The arguments and results of calls. The Go package "driver" describes them. */
final class Calls {
    static final long POLL_WAIT_MILLIS = 50;
    static final long REQUEST_TIMEOUT_MILLIS = 50_000;
    /** A first request loads classes, which on a busy machine outlasts the clients' own time limits. */
    static final int PATIENT_MILLIS = 45_000;

    private Calls() {}

    record Config(
            String name, String nameServer, String group, boolean vip, String namespace,
            String accessKey, String secretKey, String securityToken, boolean tls, boolean trace,
            String traceTopic, boolean traceCloud, int intervalMillis, boolean stockTimeouts, Outcome checkOutcome,
            Map<String, String> subscriptions, boolean sql, Queue assign, boolean broadcast, boolean orderly,
            List<String> suspendOn, List<String> failOn, int maxRetries, boolean fromFirst, String fromTime,
            Map<String, String> settings) {
        Config {
            // Without an address, every client would ask a host on the internet for one.
            Objects.requireNonNull(nameServer);
            subscriptions = Objects.requireNonNullElse(subscriptions, Map.of());
            settings = Objects.requireNonNullElse(settings, Map.of());
            suspendOn = Objects.requireNonNullElse(suspendOn, List.of());
            failOn = Objects.requireNonNullElse(failOn, List.of());
            checkOutcome = Objects.requireNonNullElse(checkOutcome, Outcome.UNKNOWN);
        }
    }

    enum Mode { SYNC, ASYNC, ONE_WAY, BATCH, ORDERED, TRANSACTION }

    enum Outcome { COMMIT, ROLLBACK, UNKNOWN }

    record Send(Mode mode, List<Message> messages, Outcome outcome) {}

    record Message(
            String topic, String tag, String key, String body, Map<String, String> properties,
            int delayLevel, long deliverAt) {
        Message {
            properties = Objects.requireNonNullElse(properties, Map.of());
        }

        Message(String topic, String tag, String key, byte[] body, Map<String, String> properties) {
            this(topic, tag, key, new String(body, StandardCharsets.UTF_8), properties, 0, 0);
        }

        byte[] bodyBytes() {
            return body.getBytes(StandardCharsets.UTF_8);
        }
    }

    record Receipt(String id, String offsetId, int queue, long offset, String recallHandle) {
        Receipt(String id) {
            this(id, null, 0, 0, null);
        }
    }

    record Recall(String topic, String handle) {}

    record Reply(Message to, String body) {}

    record Delivery(Message message, Receipt receipt, int retries, long time) {
        Delivery(Message message, Receipt receipt, int retries) {
            this(message, receipt, retries, System.currentTimeMillis());
        }
    }

    record Queue(String topic, String broker, int id) {}

    record Position(Queue queue, long offset) {}

    record Moment(Queue queue, long time) {}

    record Pull(Position from, int limit) {}

    record Pulled(boolean offsetIllegal, long next, long min, long max, List<Delivery> deliveries) {}

    record Topic(String name, int queues) {}

    record Group(String name, int retryLimit, long[] retryDelays) {}

    record Query(String topic, String key, String id, String offsetId) {}
}
