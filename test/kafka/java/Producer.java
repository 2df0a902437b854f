package driver;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A KafkaProducer. */
final class Producer {
    record Send(String topic, List<Entry> records) {}

    private final KafkaProducer<byte[], byte[]> producer;

    Producer(Map<String, Object> settings) {
        producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    /** Sends all before it awaits any, and returns their offsets. */
    public List<Long> send(Send call) throws ExecutionException, InterruptedException {
        var offsets = new ArrayList<Long>();
        for (var sent : call.records().stream().map(entry -> producer.send(entry.to(call.topic()))).toList()) {
            offsets.add(sent.get().offset());
        }
        return offsets;
    }

    /** How many records have been sent again. */
    public double retries() {
        return producer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("record-retry-total"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .max()
                .orElseThrow();
    }

    public void initTransactions() {
        producer.initTransactions();
    }

    public void close() {
        producer.close();
    }
}
